"""Where one process, or several alike, spent the sampled time."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tuiwatch.core.observation import Frame, Stack
from tuiwatch.state.diagnosis.activities import Activity, activity_of, bare_name

FIXED_SHARE = 0.95
"""A process that is in one place for this much of the time is not getting anywhere else."""


class Place(NamedTuple):
    """The line that stands for a stack, with the whole stack that was most often there."""

    frame: Frame
    frames: tuple[Frame, ...]
    share: float

    @property
    def where(self) -> str:
        return where(self.frame)

    @property
    def with_function(self) -> str:
        """``in `decode` (data.py:41)``, or `at train.py:88` outside of any function."""
        name = bare_name(self.frame)
        return f"at {self.where}" if name.startswith("<") else f"in `{name}` ({self.where})"


def where(frame: Frame) -> str:
    """`train.py:88`. An installed file keeps its package's folders: `torch/serialization.py:9`."""
    in_package = frame.file.partition("-packages/")[2]
    return f"{in_package or os.path.basename(frame.file)}:{frame.line}"


def telling_frame(frames: Sequence[Frame]) -> Frame:
    """The user's innermost line. In an installed program, the innermost that is not torch's."""
    own = (frame for frame in reversed(frames) if frame.is_users)
    installed = (f for f in reversed(frames) if "-packages/" in f.file and "/torch/" not in f.file)
    return next(own, None) or next(installed, frames[-1])


class Profile:
    def __init__(self, stacks: Iterable[Stack]) -> None:
        self.stacks = sorted(stacks, key=lambda stack: -stack.count)
        self.samples = sum(stack.count for stack in self.stacks)

    def __bool__(self) -> bool:
        return bool(self.stacks)

    @property
    def shares(self) -> dict[Activity, float]:
        """The largest first."""
        counts: Counter[Activity] = Counter()
        for stack in self.stacks:
            counts[activity_of(stack.frames)] += stack.count
        return {activity: count / self.samples for activity, count in counts.most_common()}

    @property
    def activity(self) -> Activity:
        return next(iter(self.shares))

    @property
    def place(self) -> Place:
        """The line at which most of the time went."""
        counts: Counter[Frame] = Counter()
        for stack in self.stacks:
            counts[telling_frame(stack.frames)] += stack.count
        frame, count = counts.most_common(1)[0]
        frames = next(s.frames for s in self.stacks if telling_frame(s.frames) == frame)
        return Place(frame, frames, count / self.samples)

    @property
    def is_fixed(self) -> bool:
        """Whether it stayed in one call. A whole training loop may run below one user's line."""
        place = self.place
        call = place.frames[-1].file, place.frames[-1].function

        def is_there(frames: Sequence[Frame]) -> bool:
            is_same_call = (frames[-1].file, frames[-1].function) == call
            return is_same_call and telling_frame(frames) == place.frame

        return self.share_of(is_there) >= FIXED_SHARE

    def share_of(self, test: Callable[[Sequence[Frame]], object]) -> float:
        return self.only(test).samples / self.samples if self.samples else 0.0

    def only(self, test: Callable[[Sequence[Frame]], object]) -> "Profile":
        return Profile(stack for stack in self.stacks if test(stack.frames))

    def without(self, place: Place) -> "Profile":
        return self.only(lambda frames: telling_frame(frames) != place.frame)

    def during(self, activity: Activity) -> "Profile":
        return self.only(lambda frames: activity_of(frames) == activity)


def merged(profiles: Iterable[Profile]) -> Profile:
    return Profile(stack for profile in profiles for stack in profile.stacks)
