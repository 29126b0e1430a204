"""`polyaxon run`, which submits files, and `polyaxon submit`, which writes its flags into a document to submit."""

import os
import shlex
import sys
from datetime import datetime
from pathlib import Path, PurePath
from typing import Any

import click

from polyaxon.cli import following, submission
from polyaxon.cli.commands import authoring
from polyaxon.cli.export import export_target
from polyaxon.cli.files import file_options, find_files, load, load_side_files, parse_params, sweep_options
from polyaxon.cli.options import check_one_upload, code_option, name_option, upload_option
from polyaxon.cli.output import BadInput, json_option, note, printable
from polyaxon.formats import flags as dialect
from polyaxon.home import login_name
from polyaxon.spec.problems import InvalidSpec

STDIN = "stdin"


@click.command()
@file_options
@sweep_options
@submission.options
@name_option
@click.option("--no-accelerators", is_flag=True, help="Drop every GPU and TPU request, for a trial run.")
@code_option(default="the first file's, or the one with a W&B sweep's program; for a manifest, none")
@upload_option
@following.wait_options
@json_option
def run(
    files: tuple[Path, ...],
    params: tuple[str, ...],
    sweep: dict[str, Any],
    name: str | None,
    no_accelerators: bool,
    code: Path | None,
    upload: bool,
    **flags: Any,
) -> None:
    """Upload the code and submit an experiment.

    \b
    polyaxon run -f polyaxonfile.yaml --follow
    polyaxon run -f polyaxonfile.yaml -f gpu.yaml -P lr=0.01 --name baseline
    polyaxon run -f sweep.yaml --concurrency 4 --max-trials 40 --gpu 1
    """
    from polyaxon.formats.reader import read, with_flags  # slow to import, so only for the commands that need it

    options = submission.Options(**flags)
    check_one_upload(code, upload, options.no_upload)
    paths = find_files(files)
    sources = with_flags(load(paths), sweep)
    side_files = load_side_files(sources, paths[0].parent)
    # Read here too, so that a bad file starts no server and uploads nothing.
    reading = read(sources, parse_params(params), options.env, side_files)
    if reading.blockers:
        raise InvalidSpec(reading.blockers)

    fields = submission.source_fields(sources) | {"files": side_files, "params": reading.given_params}
    fields |= {"name": name, "accelerators": not no_accelerators}
    usual = paths[0].parent / os.path.expanduser(reading.code_folder) if reading.code_folder else None  # noqa: PTH111
    folder = None if options.no_upload else code or (Path() if upload else _holding(reading.code_paths, usual))
    submission.submit_or_export(reading, fields, folder, options)


def _holding(scripts: list[str], usual: Path | None) -> Path | None:
    """Returns the folder that has the script: the current one, as for `wandb agent`, or else the file's."""
    if not (scripts and usual):
        return usual
    found = next((folder for script in scripts for folder in (Path(), usual) if _is_file(folder / script)), None)
    if not found:
        where = "this folder" if usual.resolve() == Path.cwd() else f"this folder or {usual}"
        note(printable(f"warning: {scripts[0]} is not in {where}; unless the image has it, say where with --code"))
    return found or usual


class Submit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parses what comes before `--`, and passes the rest on as `words`. Click alone would mix the two."""
        if undecodable := next((word for word in args if word != click.format_filename(word)), None):
            raise BadInput(f"The argument {click.format_filename(undecodable)} is not UTF-8; put such bytes in a file.")
        end = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:end])
        except click.NoSuchOption as error:
            flag = error.option_name
            as_typed = next((word.partition("=")[0] for word in args if _dashed(word).startswith(flag)), flag)
            if message := dialect.why_unsupported(flag, as_typed):
                raise BadInput(message) from None
            message = f"No such option: {as_typed}. Your program's own go after `--`."
            raise click.NoSuchOption(flag, message, error.possibilities, ctx) from None
        ctx.params["words"] = args[end + 1 :]
        return rest


def _dashed(flag: str) -> str:
    return flag.replace("_", "-")


@click.command(cls=Submit, context_settings={"token_normalize_func": _dashed})
@click.argument("modules", nargs=-1, metavar="[MODULE] -- [COMMAND | ARGS]...")
@click.option("--image", "--image-tag", help="Default: the server's, with the folder's requirements.txt installed.")
@click.option("--experiment-config", metavar="FILE|stdin", help="JSON that expands to a group of jobs.")
@click.option("--gpu-spec", metavar="COUNTxTYPE", help="Such as 2xV100. Default: none.")
@click.option("--nogpu", is_flag=True, help="No GPU, as by default.")
@click.option("--tpu-spec", metavar="COUNTxTYPE", help="Such as 8xV3.")
@click.option("--tpu-driver", help="Default: 1.14.")
@click.option("--nonpreemptible", is_flag=True, help="Keep off spot nodes.")
@click.option("--nonpreemptible-tpu", is_flag=True, help="Ask for a TPU that is not preemptible.")
@click.option("--min-cpu", metavar="MILLICORES", help="Default: the cluster profile's.")
@click.option("--min-mem", metavar="MB", help="Default: the cluster profile's.")
@click.option("--force", is_flag=True, help="Submit it even if no node can run it; it then waits.")
@click.option("--name", help="Default: caliban-USER-DATE-TIME.")
@click.option("-l", "--label", multiple=True, metavar="KEY=VALUE", help="A pod label, and a tag.")
@click.option("--xgroup", help="The label `xgroup`, which gathers submissions.")
@submission.options
@code_option(default="the current one")
@click.option("--check", is_flag=True, help="Show the jobs' commands, and submit nothing. Needs no server.")
@click.option("--wait", is_flag=True, help="Wait for the end; exit 1 unless it succeeds.")
@click.option("--follow", is_flag=True, help="Like --wait, and print the log as it comes.")
@json_option
def submit(modules: tuple[str, ...], words: list[str], code: Path | None, check: bool, **flags: Any) -> None:
    """Submit jobs with no file, as Caliban does.

    MODULE is a Python module, a .py file or a shell script. Flags may be spelled with `_` too: --gpu_spec.

    \b
    polyaxon submit --image python:3.11-slim -- python train.py --epochs 3
    polyaxon submit --gpu_spec 2xV100 --experiment_config experiment.json trainer.train -- --epochs 3
    """
    from polyaxon.formats.reader import read  # slow to import, so only for the commands that need it
    from polyaxon.spec.problems import Source

    options = submission.Options.pop_from(flags)
    if code and options.no_upload:
        raise BadInput("--code and --no-upload exclude each other.")
    folder = None if options.no_upload else code or Path()
    command, files = _command(modules, words, folder), _config(flags["experiment_config"])
    flags["experiment_config"] = next(iter(files), None)
    if flags["image"] is None:
        flags["requirements"] = _requirements(folder)
    sources = [Source(dialect.DOCUMENT, dialect.document(command, flags, login_name("user"), datetime.now()))]
    reading = read(sources, env=options.env, files=files)
    if check:
        export_target(options.export, is_dry_run=True)
        authoring.report(reading, options.as_json)
        return
    if reading.blockers:
        raise InvalidSpec([*reading.warnings, *reading.blockers])
    jobs = ({"params": {dialect.JOB_NUMBER: number}} for number in range(reading.trials or 1))
    fields = submission.source_fields(sources) | {"files": files}
    submission.submit_or_export(reading, fields, folder, options, jobs=jobs, check_fit=True)


def _command(modules: tuple[str, ...], words: list[str], folder: Path | None) -> list[str]:
    if len(modules) > 1:
        raise BadInput(f"Only one MODULE goes before `--`, not {shlex.join(modules)}. Put the rest after it.")
    if not (modules or words):
        raise BadInput("There is nothing to run; end with `-- COMMAND`, or with `MODULE -- ARGS`.")
    return [*_module_command(modules[0], folder), *words] if modules else words


def _module_command(module: str, folder: Path | None) -> list[str]:
    """Returns the command for a .py file, a shell script or a Python module. With no folder, it is in the image."""
    is_dotted = all(part.replace("-", "_").isidentifier() for part in module.split("."))
    if folder is None:
        is_module = is_dotted and not module.endswith((".py", ".sh")) and not _is_file(module)
        return ["python", "-m", module] if is_module else _script(module)
    root = folder.resolve()
    if _is_file(root / module):
        if (path := PurePath(os.path.relpath(root / module, root))).parts[0] == "..":
            raise BadInput(f"{module} is outside {root}, the folder that is uploaded; name another with --code.")
        return _script(str(path))
    stem = root / module.replace(".", "/")
    if is_dotted and (_is_file(f"{stem}.py") or _is_file(stem / "__main__.py")):
        return ["python", "-m", module]
    raise BadInput(f"{root} has no script or Python module {module}. To run a program, put it after `--`.")


def _requirements(folder: Path | None) -> str | None:
    """Returns the file of requirements for a submission that names no image, and warns of what is not installed."""
    if folder is None:
        note("note: with --no-upload and no --image nothing is built, and jobs get the server's default image")
        return None
    file, warnings = dialect.requirements(lambda name: _is_file(folder / name))
    for warning in warnings:
        note(f"warning: {warning}")
    return file


def _config(name: str | None) -> dict[str, str]:
    from polyaxon.formats.core.limits import MAX_FILE_BYTES
    from polyaxon.formats.core.parsing import decode

    if name is None:
        return {}
    if name.lower() in (STDIN, "-"):
        return {STDIN: decode(STDIN, sys.stdin.buffer.read(MAX_FILE_BYTES + 1)).text}
    return {source.name: source.text for source in load([Path(name)], flag="--experiment_config")}


def _script(path: str) -> list[str]:
    return ["python" if path.endswith(".py") else "bash", f"./{path}" if path.startswith("-") else path]


def _is_file(path: Path | str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for a name that is too long
