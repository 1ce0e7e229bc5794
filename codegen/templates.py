"""Renders Jinja templates into kernel sources, one for each set of values that a template uses."""

import itertools
import traceback
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta

from wavebench.codegen.errors import InputError, Unsupported, suggest
from wavebench.codegen.expressions import FUNCTIONS
from wavebench.codegen.files import read_text
from wavebench.codegen.plan import Source
from wavebench.codegen.variants import DispatchSpec, Variant, spell

INCLUDES = Path(__file__).parent / "include"
BACKENDS = {"triton": ("cuda", "rocm", "cpu"), "cuda": ("cuda",), "glsl": ("vulkan",)}


class _Loader(jinja2.BaseLoader):
    """Names are relative to the first template; `wavebench/NAME` is one of the shared includes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, None]:
        shared = template.removeprefix("wavebench/")
        path = INCLUDES / shared if shared != template else self.folder / template
        return read_text(path), str(path), None


def environment(folder: Path) -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=_Loader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.globals.update(FUNCTIONS)
    return jinja


class Sources:
    """The sources of one operator, rendered on first use."""

    def __init__(self, waves: Sequence[int]) -> None:
        self.waves = tuple(waves)
        self.uses: dict[str, list[str]] = {}  # by template: the names that it reads
        self._sources: dict[str, Source] = {}
        self._environments: dict[Path, jinja2.Environment] = {}

    def axes(self, variant: Variant, dispatch: DispatchSpec) -> dict[str, Sequence[Any]]:
        """The values that this dispatch's template is rendered for."""
        axes: dict[str, Sequence[Any]] = {"backend": BACKENDS[dispatch.language]}
        if dispatch.language == "triton":
            axes["wave"] = self.waves
        axes |= {name: (value,) for name, value in variant.params.items()} | dict(variant.each)
        name = dispatch.template.name
        if name not in self.uses:
            self.uses[name] = sorted(self._names_read(dispatch))
        return {used: axes[used] for used in self.uses[name] if used in axes}

    def for_case(
        self, variant: Variant, dispatch: DispatchSpec, scope: Mapping[str, Any]
    ) -> Source:
        axes = self.axes(variant, dispatch)
        for name, values in axes.items():
            if scope[name] not in values:
                listed = ", ".join(map(str, values))
                raise Unsupported(f"generated for {name} {listed}, not {scope[name]}")
        return self._source(dispatch, {name: scope[name] for name in axes})

    def every(self, variant: Variant) -> Iterator[Source]:
        for dispatch in variant.dispatches:
            axes = self.axes(variant, dispatch)
            for values in itertools.product(*axes.values()):
                yield self._source(dispatch, dict(zip(axes, values, strict=True)))

    def _source(self, dispatch: DispatchSpec, values: Mapping[str, Any]) -> Source:
        stem, _, suffix = dispatch.template.name.removesuffix(".jinja").rpartition(".")
        name = ".".join([stem, *(f"{k}-{spell(v)}" for k, v in values.items()), suffix])
        if name not in self._sources:
            text = self._text(name, dispatch, values)
            self._sources[name] = Source(name, dispatch.template.name, dispatch.language, text)
        return self._sources[name]

    def _jinja(self, dispatch: DispatchSpec) -> jinja2.Environment:
        folder = dispatch.template.parent
        if not dispatch.template.is_file():
            raise InputError(f"{dispatch.place}: no template {dispatch.template}")
        if folder not in self._environments:
            self._environments[folder] = environment(folder)
        return self._environments[folder]

    def _names_read(self, dispatch: DispatchSpec) -> set[str]:
        jinja, loader = self._jinja(dispatch), _Loader(dispatch.template.parent)
        names: set[str] = set()
        queue = [dispatch.template.name]
        for template in queue:
            text, path, _ = loader.get_source(jinja, template)
            try:
                tree = jinja.parse(text, template, path)
                names |= jinja2.meta.find_undeclared_variables(tree)
            except jinja2.TemplateSyntaxError as error:
                raise InputError(f"{path}:{error.lineno}: {error.message}") from error
            others = set(jinja2.meta.find_referenced_templates(tree))
            if None in others:
                raise InputError(f"{path}: name an included template with a literal string")
            queue += [other for other in others if other and other not in queue]
        return names

    def _text(self, name: str, dispatch: DispatchSpec, values: Mapping[str, Any]) -> str:
        try:
            template = self._jinja(dispatch).get_template(dispatch.template.name)
            return template.render(**values, waves=self.waves)
        except Exception as error:  # A template's expressions can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"{f.filename}:{f.lineno}" for f in frames if f.filename.endswith(".jinja")]
            hint = ""
            if isinstance(error, jinja2.UndefinedError):
                hint = f"; a template sees the `params` and `each` of {dispatch.place}"
            raise InputError(
                f"{places[-1] if places else dispatch.template}: {error}{hint}"
            ) from error


class RenderedSources(Sources):
    """Sources that a build has already written to a folder. No template is read."""

    def __init__(self, waves: Sequence[int], folder: Path, uses: Mapping[str, list[str]]) -> None:
        super().__init__(waves)
        self.folder = folder
        self.uses = dict(uses)

    def _text(self, name: str, dispatch: DispatchSpec, values: Mapping[str, Any]) -> str:
        if not (self.folder / name).is_file():
            known = [path.name for path in self.folder.glob("*")]
            raise InputError(f"{self.folder} has no source {name}; {suggest(name, known)}")
        return read_text(self.folder / name)
