"""What the viewer shows, ready to be served or written."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from gpuwhy.api.code import Extent
from gpuwhy.files import atomic_output
from gpuwhy.render.sentences.contents import contents
from gpuwhy.viewer.messages import Comparison, Job, View


class Page(Struct, frozen=True):
    views: list[View]
    comparison: Comparison | None
    job: Job | None
    extent: Extent

    def data(self) -> list[bytes | memoryview]:
        from gpuwhy.viewer import payload

        return payload.pack(self.views, self.comparison, self.job)

    def write(self, path: Path, inputs: Iterable[str]) -> str:
        """Returns a line on what the file holds."""
        from gpuwhy.viewer import page

        with atomic_output(path, inputs) as partial:
            page.write(self.data(), partial)
        files = {file.path for view in self.views for file in view.sources.files}
        is_recording = any(view.is_recording for view in self.views)
        return contents(str(path), len(files), self.extent == Extent.WHOLE_FILES, is_recording)
