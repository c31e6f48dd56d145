"""What all triggers share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from runglass.config.catalog import Catalog
from runglass.config.expressions import Scope, new_scope
from runglass.config.host import this_host
from runglass.config.pipeline import Definition, TriggerDefinition, templates
from runglass.config.secrets import required_secrets
from runglass.config.settings import Settings
from runglass.engine.failures import StepError
from runglass.engine.preparation import variables
from runglass.formats import crashes, jsonvalues
from runglass.model.errors import RunglassError, StoreUnreachableError
from runglass.model.payloads import Payload
from runglass.model.status import Trigger
from runglass.runner.launch import Launch
from runglass.store import runners
from runglass.store.database import Store


@dataclass(slots=True)
class Surroundings:
    store: Store
    catalog: Catalog
    settings: Settings
    report: Callable[[str], None]
    _said: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def isolated(self, subject: str) -> Iterator[None]:
        """Keeps a fault in one pipeline or duty from stopping the others, and says it once."""
        try:
            yield
        except StoreUnreachableError:
            pass  # The store reports that once, for everyone.
        except Exception as error:
            is_expected = isinstance(error, RunglassError | StepError | OSError)
            reason = str(error) if is_expected else crashes.report(error)
            if self._said.get(subject) != reason:
                self.report(f"{subject}: {reason}")
            self._said[subject] = reason
        else:
            self._said.pop(subject, None)

    def offer(self) -> runners.Offer:
        return runners.Offer(
            this_host(),
            self.settings.concurrency,
            sorted(self.catalog.definitions),
            sorted({armed.name for armed in self.triggers("after")}),
            sorted(self.settings.notifications.groups),
        )

    async def lacking(self, what: Literal["pipelines", "followers", "groups"]) -> set[str]:
        """Those that runners on other hosts have, and this one does not."""
        if not self.store.shared:
            return set()
        offers = (await self.store.read(runners.offers)).values()
        theirs = [getattr(offer, what) for offer in offers if offer.host != this_host()]
        return set().union(*theirs).difference(getattr(self.offer(), what))

    def triggers(self, kind: str) -> Iterator["Armed"]:
        for definition in list(self.catalog.definitions.values()):
            for trigger in definition.pipeline.triggers:
                if getattr(trigger, kind) is not None:
                    yield Armed(self, definition, trigger)


@dataclass(slots=True, frozen=True)
class Armed:
    """One trigger of one pipeline."""

    around: Surroundings
    definition: Definition
    trigger: TriggerDefinition

    @property
    def name(self) -> str:
        return self.definition.pipeline.name

    @property
    def environment(self) -> str:
        default = self.around.settings.environment
        return self.definition.pipeline.environment(self.trigger.environment, default)

    def mark(self, kind: str, *parts: object) -> str:
        return "/".join(map(str, (kind, self.name, self.environment, *parts)))

    def scope(self) -> Scope:
        used = list(templates(self.trigger))
        needs_variables = any("vars" in template.names for template in used)
        declared = self.definition.pipeline.variables(self.environment) if needs_variables else {}
        names = {name for template in (*used, *declared.values()) for name in template.secrets}
        scope = new_scope(secrets=required_secrets(self.around.store.home, self.environment, names))
        return scope | {"vars": variables(declared, scope)}

    def launch(self, trigger: Trigger, cause: str, input: object = None) -> Launch:
        """The trigger's own `input` stands in where the event brings none."""
        if input is None and self.trigger.input:
            input = self.trigger.input.value(self.scope())
        payload = None if input is None else Payload(jsonvalues.dumps(input))
        return Launch(self.definition, self.environment, trigger, cause, payload)
