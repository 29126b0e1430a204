"""`polyaxon submit`: Caliban's `cluster job submit`. It writes its flags down, for formats/caliban to read."""

import getpass
import json
import os
import shlex
import sys
import time
from pathlib import Path, PurePath
from typing import Any

import click

from polyaxon.cli import following, submission
from polyaxon.cli.commands import authoring
from polyaxon.cli.connection import connect
from polyaxon.cli.files import load
from polyaxon.cli.options import code_option
from polyaxon.cli.output import BadInput, json_option, note
from polyaxon.cli.submission import export_manifests, export_target
from polyaxon.cli.variables import note_unsent_variables
from polyaxon.spec.problems import InvalidSpec

DOCUMENT = "submit"
"""What messages call the flags as a whole."""
STDIN = "stdin"
REFUSED = {
    ("--cluster-name", "--zone", "--region"): "the server has one cluster; choose a server with POLYAXON_HOST",
    ("--project-id",): "there is no Google Cloud project here; -p names a project on the server",
    ("--cloud-key",): "put the key in the catalogue, and name it in a polyaxonfile's secret_refs",
    ("--extras",): "list those packages in requirements.txt, or give an --image that has them",
    ("--dir", "-d"): "the whole folder is uploaded; choose it with --code, and leave things out with .polyaxonignore",
    ("--image-id", "--dlvm"): "give --image a name that the cluster can pull",
    ("--machine-type",): "ask for --min_cpu and --min_mem",
    ("--no-cache",): "change requirements.txt to have it built again, or use a polyaxonfile's build.nocache",
    ("--docker-run-args",): "jobs are not run by Docker; set variables with --env",
}
REQUIREMENTS = "requirements.txt"
NOT_READ = {
    "setup.py": f"list what it requires in {REQUIREMENTS}",
    "environment.yml": "use --image, or a polyaxonfile with build_steps",
    ".calibanconfig.json": "use --image, or a polyaxonfile with build_steps",
}


class Submit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would not tell what came before `--` from what came after it."""
        if undecodable := next((word for word in args if word != click.format_filename(word)), None):
            raise BadInput(f"The argument {click.format_filename(undecodable)} is not UTF-8; put such bytes in a file.")
        end = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:end])
        except click.NoSuchOption as error:
            advice = next((advice for flags, advice in REFUSED.items() if error.option_name in flags), None)
            flag = next((word.partition("=")[0] for word in args if _dashed(word).startswith(error.option_name)), None)
            if advice:
                raise BadInput(f"{flag} is a flag of Caliban's that is not supported: {advice}.") from None
            message = f"No such option: {flag or error.option_name}. Your program's own go after `--`."
            raise click.NoSuchOption(error.option_name, message, error.possibilities, ctx) from None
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
def submit(
    modules: tuple[str, ...],
    words: list[str],
    project: str | None,
    tags: list[str] | None,
    priority: int | None,
    env: dict[str, str],
    code: Path | None,
    no_upload: bool,
    dry_run: bool,
    export: Path | None,
    check: bool,
    wait: bool,
    follow: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Submit jobs with no file, as Caliban does.

    MODULE is a Python module, a .py file or a shell script. Flags may be spelled with `_` too: --gpu_spec.

    \b
    polyaxon submit --image python:3.11-slim -- python train.py --epochs 3
    polyaxon submit --gpu_spec 2xV100 --experiment_config experiment.json trainer.train -- --epochs 3
    """
    from polyaxon.formats.caliban.reader import JOB_NUMBER  # slow to import, so only for the commands that need it
    from polyaxon.formats.core.reading import Source
    from polyaxon.formats.reader import read

    if code and no_upload:
        raise BadInput("--code and --no-upload exclude each other.")
    folder = None if no_upload else code or Path()
    command, files = _command(modules, words, folder), _config(flags["experiment_config"])
    content = _document(command, folder, flags | {"experiment_config": next(iter(files), None)})
    reading = read([Source(DOCUMENT, content)], env=env, files=files)
    export = export_target(export, is_dry_run=check or dry_run)
    if check:
        authoring.report(reading, as_json)
        return
    if reading.obstacles:
        raise InvalidSpec([*reading.warnings, *reading.obstacles])

    fields: dict[str, Any] = {"content": content, "file_names": [DOCUMENT], "files": files}
    fields |= {"env": env, "tags": tags or [], "priority": priority}
    client = connect(to_submit=not (dry_run or export))
    project = project or client.about["default_project"]
    if dry_run or export:
        jobs = [fields | {"params": {JOB_NUMBER: number}} for number in range(reading.trials or 1)]
        code_size = submission.packed_size(client, folder)
        export_manifests(client, project, jobs, reading.warnings, code_size, export, as_json)
        return
    if folder:
        client.dry_run(project, **fields, check_fit=True)  # so that a refusal costs no upload
    experiment = client.submit(project, **fields, **submission.upload(client, folder))
    note_unsent_variables(client, reading.spec.environment.env)
    following.report_submission(client, experiment, wait=wait, follow=follow, as_json=as_json)


def command_for(module: str, folder: Path | None) -> list[str]:
    """A .py file, another file as a shell script, or a Python module. With no folder it is in the image."""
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


def requirements_of(folder: Path | None) -> str | None:
    """For a submission that names no image. Warns of what Caliban's own build would have read."""
    if folder is None:
        note("note: with --no-upload and no --image nothing is built, and jobs get the server's default image")
        return None
    for name, advice in NOT_READ.items():
        if _is_file(folder / name):
            note(f"warning: {name}: this is not used for the image; {advice}")
    return REQUIREMENTS if _is_file(folder / REQUIREMENTS) else None


def _command(modules: tuple[str, ...], words: list[str], folder: Path | None) -> list[str]:
    if len(modules) > 1:
        raise BadInput(f"Only one MODULE goes before `--`, not {shlex.join(modules)}. Put the rest after it.")
    if not (modules or words):
        raise BadInput("There is nothing to run; end with `-- COMMAND`, or with `MODULE -- ARGS`.")
    return [*command_for(modules[0], folder), *words] if modules else words


def _config(name: str | None) -> dict[str, str]:
    from polyaxon.formats.core.decoding import decode
    from polyaxon.formats.core.limits import MAX_FILE_BYTES

    if name is None:
        return {}
    if name.lower() in (STDIN, "-"):
        return {STDIN: decode(STDIN, sys.stdin.buffer.read(MAX_FILE_BYTES + 1)).text}
    return {source.name: source.text for source in load([Path(name)], flag="--experiment_config")}


def _document(command: list[str], folder: Path | None, flags: dict[str, Any]) -> str:
    document = {"caliban": 1, "command": command}
    document |= {flag: value for flag, value in flags.items() if value not in (None, False, ())}
    if "image" not in document and (requirements := requirements_of(folder)):
        document["requirements"] = requirements
    document.setdefault("name", f"caliban-{_user()}-{time.strftime('%Y%m%d-%H%M%S')}")
    return json.dumps(document, indent=2)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"


def _script(path: str) -> list[str]:
    return ["python" if path.endswith(".py") else "bash", f"./{path}" if path.startswith("-") else path]


def _is_file(path: Path | str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises for a name that is too long
