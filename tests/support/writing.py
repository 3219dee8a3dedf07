"""A journal that a test writes by itself."""

from contextlib import contextmanager

from surrogate.journal import files, reading
from surrogate.journal.reading import Journal
from surrogate.journal.recorder import Appender, Recorder

ID = "0123456789ab"
START, END = f"\x1b[2m[run {ID}]\x1b[m\r\n", f"\x1b(B\x0f\r\n\x1b[2m[run {ID}: exit 3]\x1b[m\r\n"


class Writing:
    """A journal with no writer process. It reads as that of one which was killed."""

    def __init__(self, folder, keeps=files.ALL):
        self.folder = str(folder)
        self.recorder = Recorder(Appender(self.folder), keeps)

    def feed(self, text):
        self.recorder.feed(text.encode() if isinstance(text, str) else text)

    @contextmanager
    def read(self):
        keeps, self.recorder.keeps = self.recorder.keeps, files.NOTHING
        self.recorder.publish(0)
        self.recorder.keeps = keeps
        with Journal(self.folder) as journal:
            yield journal

    def lines(self):
        with self.read() as journal:
            return journal.text(journal.kept)

    def cursor(self):
        with self.read() as journal:
            return reading.make_cursor(journal, journal.kept.stop)

    def since(self, cursor):
        with self.read() as journal:
            return journal.text(
                range(reading.place_of_cursor(journal, cursor).line, journal.kept.stop)
            )
