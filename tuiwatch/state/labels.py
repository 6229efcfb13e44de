"""Labels: a run's name, with the settings that tell it from the others of that name."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from tuiwatch.core.masking import MASK
from tuiwatch.core.text import one_line
from tuiwatch.state.command_line import parse_value
from tuiwatch.state.run_settings import (
    ARGUMENTS,
    SCRIPT,
    differing,
    is_file_key,
    is_incidental,
    is_seed,
    setting_text,
    short_key,
)
from tuiwatch.state.runs import Run

ID_MARK = "@"
"""Comes before the start of its id, in the label of a run that no setting tells from another."""
_ID_LENGTH = 6
_ALWAYS_SHOWN = 3
"""If no more settings than this differ, each label has all of them."""
_LONGEST_VALUE = 60
_EXCERPT_LENGTH = 30
_EXCERPT_LEAD = 10
"""How much of what long values share is shown before the place where they differ."""
_LEFT_OUT = "..."
_TRAINER_STATE = "trainer_state.json"


def labels_of(name: str, namesakes: Sequence[Run], working_folder: str) -> dict[str, str]:
    """The labels of all the runs of one name, by their ids. Nameless logs go by their paths."""
    host_prefix = name.removesuffix(namesakes[0].name)
    if len(namesakes) == 1:
        return {namesakes[0].id: host_prefix + _name_or_trainers_folder(namesakes[0])}
    paths = {run.id: run.log_path for run in namesakes if run.log_path and not run.described_name}
    if len(set(paths.values())) < len(paths):  # One file holds several of them.
        paths = {}
    host = host_prefix.replace("/", ":")
    start = working_folder.rstrip("/") + "/" if working_folder != "/" and not host else ""
    labels = {id: host + path.removeprefix(start or host) for id, path in paths.items()}
    others = sorted(
        (run for run in namesakes if run.id not in paths), key=lambda run: (run.created_at, run.id)
    )
    return labels | {id: " ".join([name, *words]) for id, words in _words_by_id(others).items()}


def _name_or_trainers_folder(run: Run) -> str:
    """A Transformers run goes by its folder, since its file's name is the same for every run."""
    folder, _, file = run.name.rpartition("/")
    if file != _TRAINER_STATE or not run.log_path:
        return run.name
    path = run.log_path.removeprefix(f"{run.host}:").removesuffix(f"/{file}")
    return folder or PurePosixPath(path).name or run.name


def _words_by_id(namesakes: Sequence[Run]) -> dict[str, list[str]]:
    """The words that follow each run's name, such as `lr=3e-4`."""
    if len(namesakes) < 2:
        return {run.id: [] for run in namesakes}
    keys = differing(run.settings for run in namesakes)
    texts = {run.id: {key: _text(run, key) for key in keys} for run in namesakes}
    keys = [key for key in keys if not any(MASK in each[key] for each in texts.values())]
    keys = _without_copies(keys, list(texts.values()))
    for key in keys:
        _shorten_long_values(key, list(texts.values()))
    telling = [key for key in keys if _last_resort_rank(key) < 2]
    first_keys = telling if len(telling) <= _ALWAYS_SHOWN else []
    words = {}
    for run, used_keys, is_unique in _tell_apart(namesakes, keys, first_keys, texts):
        shown = [key for key in keys if key in used_keys]
        # The bare name means the newest run, so a run with none of the settings says so.
        given = [key for key in shown if run.settings.get(key) is not None]
        words[run.id] = [_word(key, texts[run.id][key]) for key in given or shown]
        if not is_unique:
            words[run.id].append(ID_MARK + (run.slurm_job or run.id[:_ID_LENGTH]))
    return words


def _without_copies(keys: list[str], texts: Sequence[dict[str, str]]) -> list[str]:
    """A script may pass `--lr` on as `learning_rate`. Of keys with equal values, keep the first."""
    first_keys: dict[object, str] = {}
    for key in sorted(keys, key=_last_resort_rank):
        values = tuple(each[key] for each in texts)
        are_switches = not {"true", "false"}.isdisjoint(values)  # Those are often equal by chance.
        first_keys.setdefault(key if are_switches else values, key)
    kept = set(first_keys.values())
    return [key for key in keys if key in kept]


def _shorten_long_values(key: str, texts: Sequence[dict[str, str]]) -> None:
    """Replace each long value of the key by the part where those values begin to differ."""
    long = [each for each in texts if len(each[key]) > _LONGEST_VALUE]
    values = [each[key] for each in long]
    shared_length = len(os.path.commonprefix(values))  # noqa: RUF071 (not paths)
    for each in long:
        text = each[key]
        start = max(min(shared_length - _EXCERPT_LEAD, len(text) - _EXCERPT_LENGTH), 0)
        end = start + _EXCERPT_LENGTH
        before, after = (_LEFT_OUT if rest else "" for rest in (text[:start], text[end:]))
        each[key] = before + text[start:end] + after


def matches_words(run: Run, words: str) -> bool:
    """Whether the run has all that `words` say: those after the name in a label, of any time."""
    try:
        wanted = shlex.split(words)
    except ValueError:
        return False
    return bool(wanted) and all(_matches_word(run, word) for word in wanted)


def _matches_word(run: Run, word: str) -> bool:
    key, equals, text = word.partition("=")
    is_its_id = word[1:] == run.slurm_job if run.slurm_job else run.id.startswith(word[1:])
    if word.startswith(ID_MARK) and word != ID_MARK and is_its_id:
        return True
    if _matches_value(run, ARGUMENTS, word) or _matches_value(run, SCRIPT, word):
        return True
    full_keys = [each for each in run.settings if short_key(each) == key] or [key]
    return bool(equals) and any(_matches_value(run, each, text) for each in full_keys)


def _matches_value(run: Run, key: str, wanted: str) -> bool:
    text = _text(run, key)
    if len(text) > _LONGEST_VALUE:
        return wanted == text or _is_excerpt(wanted, text)
    is_text = isinstance(run.settings.get(key), str)
    return text == wanted or (not is_text and text == setting_text(parse_value(wanted)))


def _is_excerpt(excerpt: str, text: str) -> bool:
    part = excerpt.removeprefix(_LEFT_OUT).removesuffix(_LEFT_OUT)
    return part != excerpt and part in text


def _tell_apart(
    runs: Sequence[Run], keys: list[str], used: list[str], texts: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[Run, list[str], bool]]:
    """Each run with the keys that single it out, and whether they do."""
    groups = [(runs, used)]
    while groups:
        group, used = groups.pop()
        alike: defaultdict[tuple[str, ...], list[Run]] = defaultdict(list)
        for run in group:
            alike[tuple(texts[run.id][key] for key in used)].append(run)
        for part in alike.values():
            if len(part) > 1 and (key := _most_telling(keys, [texts[run.id] for run in part])):
                groups.append((part, [*used, key]))
            else:
                yield from ((run, used, len(part) == 1) for run in part)


def _most_telling(keys: list[str], texts: Sequence[Mapping[str, str]]) -> str | None:
    counts = {key: len({each[key] for each in texts}) for key in keys}
    useful = [key for key in keys if counts[key] > 1]
    return min(useful, key=lambda key: (_last_resort_rank(key), -counts[key]), default=None)


def _last_resort_rank(key: str) -> int:
    """0 for a setting that says what a run tried, 1 for its seed, 2 for the rest."""
    if is_incidental(key) or is_file_key(key) or key == SCRIPT:
        return 2
    return 1 if is_seed(key) else 0


def _text(run: Run, key: str) -> str:
    return one_line(setting_text(run.settings.get(key)))


def _word(key: str, text: str) -> str:
    quoted = shlex.quote(text)
    if key in (ARGUMENTS, SCRIPT):
        return quoted
    return f"{shlex.quote(one_line(short_key(key)))}={quoted}"
