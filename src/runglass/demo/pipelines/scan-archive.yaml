name: scan-archive
description: Files delivery notes in two places
group: warehouse
kind: files
steps:
  - id: found
    file: {list: "../scans/*.txt"}
  - id: archive
    file: {copy: "../archive/{{ run.date }}/"}
  - id: accounts
    from: found
    file: {copy: "../accounts/"}
