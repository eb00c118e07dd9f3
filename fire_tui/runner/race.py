"""From --until-decided, --margin and --baseline to a plan, and the scores that a baseline is raced on."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import closing

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.fingerprints import HOW_SUITES_PAIR, Fingerprint, question_and_gold, renamed_suites
from fire_tui.core.plan import Plan
from fire_tui.core.types import Item
from fire_tui.runner.config import Config
from fire_tui.runner.options import RunOptions, given
from fire_tui.store.folders import find_model, split_model
from fire_tui.store.races import BASELINE, OTHER_GOLDS, BaselineScores, OtherGolds, gold_digest
from fire_tui.store.search import ModelVerdicts


def with_race(plan: Plan, options: RunOptions, config: Config) -> Plan:
    """For a new run. What was given outright wins over what fire.toml says of the sample."""
    typed = options.until_decided or options.baseline
    if options.baseline and options.until_decided is False:
        raise InputError("--baseline needs --until-decided, and turns it on.")
    # A default in the file is for the runs that it can apply to.
    could_race = len(plan.models) > 1 and not (options.precision or plan.shard)
    if not (typed or (config.run.until_decided and options.until_decided is None and could_race)):
        return _without_race(plan, options)
    baseline = ""
    if options.baseline:
        folder, model = split_model(options.baseline)
        baseline = f"{folder}:{find_model(folder, model)}"
    precision = options.precision or None
    margin = given(["margin"], config.run, options)
    return _checked(replace(plan, until_decided=True, baseline=baseline, precision=precision, **margin))


def with_resumed_race(plan: Plan, options: RunOptions) -> Plan:
    """A race may take another margin, be given up for the whole suite, or begin on a run that had none."""
    if plan.scored_from or plan.step:
        raise InputError("This run asks no model for more replies, so there is no race to change.")
    if options.until_decided is False:
        return replace(_without_race(plan, options), until_decided=False, baseline="", stops={})
    if not (options.until_decided or plan.until_decided):
        return _without_race(plan, options)
    plan = replace(plan, until_decided=True, precision=plan.precision or None, **given(["margin"], options))
    return _checked(plan)


def _without_race(plan: Plan, options: RunOptions) -> Plan:
    if options.margin is not None:
        raise InputError("--margin says when a race is a tie, so it needs --until-decided.")
    return plan


def _checked(plan: Plan) -> Plan:
    if plan.precision or any(suite.sample for suite in plan.suites):
        raise InputError("--until-decided and --precision both say how many items are asked. Give only one.")
    if plan.shard:
        raise InputError("--until-decided needs all the replies in one run, so it cannot go with --shard.")
    if plan.baseline and len(plan.models) > 1:
        raise InputError("--baseline gates one model. Name only one with -m.")
    if not plan.baseline and len(plan.models) < 2:
        raise InputError(
            "--until-decided needs two models or more. Add another with -m, or name a stored run to race "
            "against with --baseline RUN."
        )
    return plan


class Baseline:
    """The stored run's scores on the new run's items. They are copied, so that it may later be deleted."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._stored: defaultdict[str, dict[str, tuple[Fingerprint, str, float]]] = defaultdict(dict)
        self._scores: BaselineScores = {}
        self._other_golds: OtherGolds = {}
        verdicts = ModelVerdicts(*split_model(plan.baseline))
        with closing(verdicts.store) as store:
            verdicts.follow()
            for key, stratum, item in store.items(store.keys_of(verdicts.model)):
                if (score := verdicts.score(key)) is not None:
                    held = question_and_gold(item), gold_digest(item), score
                    self._stored[store.strata[stratum].suite][item.id] = held
        self._seed, self._suites = store.plan.seed, store.plan.suites

    def paired(
        self, items: Mapping[str, Iterable[Item]], facts: dict[str, object]
    ) -> dict[str, Iterator[Item]]:
        """The same items. As they are read, their scores go into the new run's facts."""
        facts[BASELINE], facts[OTHER_GOLDS] = self._scores, self._other_golds
        ours = dict(items)

        def items_of(is_ours: int, suite: str) -> list[Hashable]:
            if not is_ours:
                return [(name, held[0]) for name, held in self._stored[suite].items()]
            ours[suite] = list(ours[suite])
            return [(item.id, question_and_gold(item)) for item in ours[suite]]

        renamed = renamed_suites([self._suites, self._plan.suites], items_of)
        theirs = {renamed.get(suite.name, suite.name): suite.name for suite in self._suites}
        if lacking := [suite for suite in ours if suite not in theirs]:
            raise InputError(
                f"The baseline {self._plan.baseline} has no suite {lacking[0]}. "
                f"It has {', '.join(theirs.values())}. {HOW_SUITES_PAIR}"
            )
        return {suite: self._paired(suite, theirs[suite], each) for suite, each in ours.items()}

    def _paired(self, suite: str, their_suite: str, items: Iterable[Item]) -> Iterator[Item]:
        name, count = self._plan.baseline, 0
        scores = self._scores[suite] = {}
        for item in items:
            count += 1
            content, gold, score = self._stored[their_suite].get(item.id, ((), "", 0.0))
            # A score on another question, or by another gold, makes no pair.
            if content == (ours := question_and_gold(item)):
                scores[item.id] = score
            elif content[:1] == ours[:1]:
                self._other_golds.setdefault(suite, {})[item.id] = gold, score
            yield item
        if not scores:
            raise InputError(
                f"The baseline {name} has scored no item of {suite} with the same id, question and gold."
            )
        # Its sample would lie scattered over this run's order, and most replies would have no pair.
        if self._seed != self._plan.seed and len(scores) < count / 2:
            raise InputError(
                f"The baseline {name} has scores on only {len(scores):,} of the {count:,} items of {suite}. "
                f"Add --seed {self._seed}, so that those are asked first."
            )
