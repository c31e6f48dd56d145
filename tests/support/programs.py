"""Tests that need a program beyond Python skip, with the reason, where it is missing."""

import shutil

import pytest


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
