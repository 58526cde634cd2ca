"""`fac review` in a process of its own."""

import os
import signal
import sys

from forking import processes

from fac.cli import main


class Server:
    def start(self, *, dies_on_saving=False):
        """With ``dies_on_saving``, it ends as soon as an entry of the log is written, before it can answer."""
        reading, writing = processes.Pipe(duplex=False)
        self.process = processes.Process(target=_review, args=(writing, dies_on_saving))
        self.process.start()
        writing.close()
        self._output = os.fdopen(os.dup(reading.fileno()))
        self.address = self._output.readline().split()[-1]
        return self.address

    def interrupt(self):
        os.kill(self.process.pid, signal.SIGINT)

    def wait(self):
        """Its exit status."""
        self.process.join(30)
        self._output.close()
        return self.process.exitcode

    def stop(self):
        if self.process.is_alive():
            self.interrupt()
        assert self.wait() == 0


def _review(output, dies_on_saving):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    sys.stdout = os.fdopen(os.dup(output.fileno()), "w")
    if dies_on_saving:
        from fac.store.reviews import Reviews

        write = Reviews.write
        Reviews.write = lambda *arguments: (write(*arguments), os._exit(1))
    sys.exit(main(["review"]))
