"""Asking for a password on the main thread: only there can Ctrl-C end the question and restore the echo."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeVar

Value = TypeVar("Value")


class Asker:
    def __init__(self, ask: Callable[[str], str]) -> None:
        self._ask = ask
        self._questions: SimpleQueue[tuple[str, Future[str]] | None] = SimpleQueue()
        self._attended = False

    def __call__(self, question: str) -> str:
        if not self._attended:
            return self._ask(question)
        answer: Future[str] = Future()
        self._questions.put((question, answer))
        return answer.result()

    def attend(self, job: Callable[[], Value]) -> Value:
        """Run the job in the background, and put its questions to the user until it ends."""
        if threading.current_thread() is not threading.main_thread():
            return job()
        self._attended = True
        background = ThreadPoolExecutor(1)
        try:
            outcome = background.submit(job)
            outcome.add_done_callback(lambda _: self._questions.put(None))
            while request := self._questions.get():
                self._answer(*request)
            return outcome.result()
        finally:
            self._attended = False
            background.shutdown(wait=False)
            while not self._questions.empty() and (request := self._questions.get()):
                request[1].set_result("")

    def _answer(self, question: str, answer: Future[str]) -> None:
        typed = ""
        try:
            typed = self._ask(question)
        finally:
            answer.set_result(typed)
