"""Do the tasks of posted forms one after another, and hand each outcome once to the tab that posted it."""

import queue
import threading
import time

from pprl.client.connection import answering_at_once
from pprl.web.tasks import Action, FormTask

_UNCLAIMED_SECONDS = 5  # an open progress page asks for its outcome several times a second


class Work:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: queue.SimpleQueue[tuple[FormTask, Action]] = queue.SimpleQueue()
        self._unshown: dict[str, FormTask] = {}
        """Every task whose outcome no page has shown yet, by its `key` and in the order of posting."""
        threading.Thread(target=self._perform_in_turn, daemon=True).start()

    def add(self, task: FormTask, action: Action) -> FormTask:
        """Queue the task and return it. After a double click, the task of the first click is returned instead."""
        with self._lock:
            for earlier in self._unshown.values():
                if task.repeats(earlier):
                    return earlier
            self._unshown[task.key] = task
        self._waiting.put((task, action))
        return task

    def find(self, key: str) -> FormTask | None:
        return self._unshown.get(key)

    def running(self) -> FormTask | None:
        with self._lock:
            return next((task for task in self._unshown.values() if not task.finished.is_set()), None)

    def claim(self, key: str) -> FormTask | None:
        """The finished task of this key, or else one whose tab was closed before it ended. None is given twice."""
        with self._lock:
            finished = [task for task in self._unshown.values() if task.finished.is_set()]
            own = [task for task in finished if task.key == key]
            unclaimed = [task for task in finished if time.monotonic() - task.finished_at > _UNCLAIMED_SECONDS]
            claimable = own or unclaimed
            return self._unshown.pop(claimable[0].key) if claimable else None

    def _perform_in_turn(self) -> None:
        while True:
            task, action = self._waiting.get()
            with answering_at_once():
                task.perform(action)
