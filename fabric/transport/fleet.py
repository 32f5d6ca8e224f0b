"""Running one task on many hosts through Nornir, with one typed result for each."""

import resource
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Self, TypeVar

from nornir.core import Nornir
from nornir.core.configuration import Config
from nornir.core.inventory import ConnectionOptions, Host, Hosts, Inventory
from nornir.core.task import Result, Task
from nornir.plugins.runners import ThreadedRunner

from fabric.errors import FabriccError
from fabric.site.model import Server, Site, Switch
from fabric.transport import plugin
from fabric.transport.dialer import Dialer
from fabric.transport.failures import ConnectionLostError, StoppedError, UnreachableError
from fabric.transport.options import Options
from fabric.transport.session import Session

Device = TypeVar("Device", Switch, Server)
Value = TypeVar("Value")

_SPARE_FILES = 64
_FILES_PER_WORKER = 3  # its socket, an agent and a transcript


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


class Fleet:
    """The connections of one run. Leaving the `with` block closes them all."""

    def __init__(self, site: Site, options: Options) -> None:
        self.options = options
        self._asker = Asker(options.ask_password) if options.ask_password else None
        self.dialer = Dialer(site.folder, replace(options, ask_password=self._asker))
        self.stop = threading.Event()  # once set, no further task starts
        self._hosts: dict[str, Host] = {}
        self._config = Config()
        self._kept: set[str] = set()
        self._lock = threading.Lock()
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        files = (1 << 20 if limit == resource.RLIM_INFINITY else limit) - _SPARE_FILES
        self._workers = max(1, min(options.workers, files // _FILES_PER_WORKER))
        self._max_kept = files - self._workers * _FILES_PER_WORKER

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop.set()
        self.dialer.close()
        for name in list(self._hosts):
            self._drop(name)

    def run(
        self,
        devices: Iterable[Device],
        task: Callable[[Device], Value],
        on_done: Callable[[str], None] | None = None,
        *,
        keep: bool = False,
    ) -> dict[str, Value | FabriccError]:
        """Each device's value, or the failure that its task raised. One failure hides no other result.

        A session is closed when its task ends; with `keep`, only if open files would otherwise run out.
        """
        if not (by_name := {device.name: device for device in devices}):
            return {}  # Nornir would log a warning

        def attempt(job: Task) -> Result:
            name = job.host.name
            outcome: Value | FabriccError
            try:
                if self.stop.is_set():
                    raise StoppedError
                outcome = task(by_name[name])
            except FabriccError as error:
                outcome = error.with_traceback(None)
            finally:
                if not (keep and self._may_keep(name)):
                    self._drop(name)
            if on_done:
                on_done(name)
            return Result(job.host, result=outcome)

        # A new Nornir each time, since one remembers failed hosts and skips them from then on.
        hosts = Hosts({name: self._host(device) for name, device in by_name.items()})
        nornir = Nornir(Inventory(hosts), self._config, runner=ThreadedRunner(self._workers))
        run = partial(nornir.run, attempt, raise_on_error=False)
        try:
            results = self._asker.attend(run) if self._asker else run()
        except KeyboardInterrupt:
            self.close()
            raise
        for result in results.values():
            if result[0].exception:
                raise result[0].exception  # a bug, which Nornir would turn into text
        return {name: results[name][0].result for name in by_name}

    def session(self, switch: Switch) -> Session:
        """The switch's one session; a new login if there is none, or if it has been lost."""
        host = self._host(switch)
        if (held := host.connections.get(plugin.NAME)) and not held.connection.is_alive():
            self._drop(switch.name)
        session: Session = host.get_connection(plugin.NAME, self._config)
        return session

    def reconnect(self, switch: Switch, within: float) -> Session:
        """A new login, waiting for a switch that is away. A refused key or password is never retried."""
        self._drop(switch.name)
        for _ in self.dialer.polls(within, longest=5):
            try:
                return self.session(switch)
            except (UnreachableError, ConnectionLostError) as error:
                message = f"the switch did not come back within {within:g} s ({error})"
        raise UnreachableError(message, "look at its console")

    def _host(self, device: Switch | Server) -> Host:
        if device.name not in self._hosts:
            access = device.access
            sysname = device.sysname if isinstance(device, Switch) else device.name
            extras = {**access.extras, "dialer": self.dialer, "name": device.name, "sysname": sysname}
            self._hosts[device.name] = Host(
                device.name,
                access.hostname or device.name,
                access.port,
                access.username,
                access.password,
                connection_options={plugin.NAME: ConnectionOptions(extras=extras)},
            )
        return self._hosts[device.name]

    def _may_keep(self, name: str) -> bool:
        with self._lock:
            if self._hosts[name].connections and len(self._kept) < self._max_kept:
                self._kept.add(name)
            return name in self._kept

    def _drop(self, name: str) -> None:
        with self._lock:
            self._kept.discard(name)
            held = self._hosts[name].connections.pop(plugin.NAME, None) if name in self._hosts else None
        if held:
            held.close()
