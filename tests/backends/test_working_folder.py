"""What a job writes beside its code is kept among its outputs, and is back when the run goes on."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.rig.waiting import wait_until

CODE = {".gitignore": "out/\nlightning_logs/\n", "config.txt": "uploaded\n", "same.txt": "same\n"}
TRAIN = """
    if [ -e out/step ]; then
      echo "found $(cat out/step out/latest/model config.txt same.txt | xargs)"
      [ ! -e .venv ] && [ ! -e scratch ] || exit 9
      rm -r out/checkpoint-$(cat out/step) out/latest
      step=$(($(cat out/step) + 1))
    else
      step=1
      echo edited > config.txt
      mkdir -p .venv/lib .cache __pycache__ scratch .aws
      touch .venv/pyvenv.cfg .venv/lib/a .cache/a __pycache__/a scratch/a .aws/credentials .env a.tmp
      echo "of the outputs" > "$POLYAXON_RUN_OUTPUTS_PATH/result"; echo "of the folder" > result
    fi
    mkdir -p out/checkpoint-$step; echo weights-$step > out/checkpoint-$step/model; echo $step > out/step
    ln -s "$PWD/out/checkpoint-$step" out/latest
    [ $step != 1 ]
"""


def files_of(platform, pk):
    return {file["path"] for file in platform.client.outputs(pk)}


def text_of(platform, pk, path):
    return platform.client.preview(pk, path)["text"]


def test_what_a_job_writes_beside_its_code_is_back_in_the_next_attempt_and_on_resume(anywhere):
    first = anywhere.run(
        "sh train.sh",
        files={"train.sh": TRAIN, **CODE},
        environment={"max_restarts": 1},
        working_folder={"exclude": ["scratch/", "*.tmp"]},
    )
    assert (first["status"], first["attempt"]) == ("succeeded", 2)
    assert anywhere.logs(first["id"], "master-0").endswith("found 1 weights-1 edited same\n")

    resumed = anywhere.client.resume(first["id"])
    pk = resumed["id"]
    assert not any("nothing to resume" in note for note in resumed["notes"])
    assert anywhere.end_of(pk)["status"] == "succeeded"
    assert anywhere.logs(pk, "master-0") == "found 2 weights-2 edited same\n"
    kept = ["config.txt", "out/checkpoint-3/model", "out/latest", "out/step", "result"]
    assert files_of(anywhere, pk) == {"result", *(f"working-folder/{path}" for path in kept)}
    listed = anywhere.cli("outputs", pk, "working-folder/out").stdout
    assert re.search(r"^link .* working-folder/out/latest -> checkpoint-3$", listed, re.MULTILINE)
    assert text_of(anywhere, pk, "result") == "of the outputs\n"
    assert text_of(anywhere, pk, "working-folder/result") == "of the folder\n"
    why = "in the working folder is not kept: it may hold credentials; to keep it, add"
    assert anywhere.warnings(first["id"]) + anywhere.warnings(pk) == [
        f"master-0: '.aws/credentials' {why} '!credentials' to working_folder.exclude",
        f"master-0: '.env' {why} '!.env' to working_folder.exclude",
    ]


@pytest.mark.extended
def test_a_kept_file_stays_though_its_folder_comes_to_look_like_an_environment(anywhere):
    script = "if [ -d out ]; then touch out/CACHEDIR.TAG; else mkdir out; echo w > out/model; fi"
    first = anywhere.run(script, files=CODE)["id"]

    resumed = anywhere.end_of(anywhere.client.resume(first)["id"])

    assert resumed["status"] == "succeeded"
    assert anywhere.saved(first) == {"working-folder/out/model": "w\n"}


def test_results_with_odd_names_or_above_the_folder_are_kept(local):
    script = "mkdir -p models--a models--b/snapshots ../up; touch models--a/w models--b/snapshots/w ../up/w a.env b.env"
    pk = local.run(script, working_folder={"exclude": ["!a.env", "!*"]})["id"]
    plain = local.run(script)["id"]

    assert {"working-folder/a.env", "working-folder/b.env"} & files_of(local, pk) == {"working-folder/a.env"}
    assert files_of(local, plain) == {"working-folder/models--a/w", "above-working-folder/up/w"}
    assert "it wrote '../up/w', outside its working folder" in local.warnings(plain)[-1]


def test_a_job_that_trips_over_its_own_files_is_told_that_they_came_back(local):
    first = local.run("mkdir lib; touch lib/a")["id"]

    resumed = local.end_of(local.client.resume(first)["id"])

    assert "File exists. What it wrote before is back in its working folder" in resumed["message"]


@pytest.mark.extended
def test_an_output_with_the_path_of_a_kept_file_is_not_overwritten_and_what_is_not_kept_is_named(anywhere):
    script = """
        mkdir "$POLYAXON_RUN_OUTPUTS_PATH/working-folder"; echo own > "$POLYAXON_RUN_OUTPUTS_PATH/working-folder/a"
        echo kept > a
        mkdir -p $(printf 'd/%.0s' $(seq 60)); touch $(printf 'd/%.0s' $(seq 60))deep
    """
    pk = anywhere.run("sh train.sh", files={"train.sh": script})["id"]

    assert anywhere.saved(pk) == {"working-folder/a": "kept\n", "working-folder-displaced/a": "own\n"}
    deep, displaced = anywhere.warnings(pk)
    assert "in the working folder is not kept: it lies more than 50 folders" in deep
    assert displaced == (
        "master-0: the output 'working-folder/a' had the path of a kept file, and moved into working-folder-displaced/"
    )


def test_a_local_jobs_files_are_moved_and_the_history_names_the_largest_folders(local):
    script = "mkdir data out; truncate -s 2000000000 data/set; echo w > out/model; stat -c %i data/set out/model"
    pk = local.run(script)["id"]

    kept = [(local.outputs(pk) / "working-folder" / path).stat() for path in ("data/set", "out/model")]
    assert [(str(facts.st_ino), facts.st_nlink) for facts in kept] == [
        (inode, 1) for inode in local.logs(pk, "master-0").split()
    ]
    assert local.warnings(pk) == [
        "master-0: 2.0 GB in 2 files are kept from the working folder; the largest are data/ (2.0 GB, 1 file), "
        "out/ (1 kB, 1 file). Name what need not be kept in working_folder.exclude"
    ]

    later = local.run("cat {{ model }}", params={"model": f"{{{{ experiments.{pk}.outputs.out/model }}}}"})
    assert local.logs(later["id"], "master-0") == "w\n"
    for run in (later["id"], pk):
        local.client.delete(run)


def test_a_folder_that_stays_for_its_ttl_does_not_undo_what_a_resumed_run_saved(local):
    script = "echo $(($(cat step || echo 0) + 1)) > next; mv next step"
    first = local.run(script, termination={"ttl": 600})["id"]
    assert local.saved(first) == {"working-folder/step": "1\n"}
    resumed = local.end_of(local.client.resume(first)["id"])["id"]

    local.client.delete(first)
    wait_until(lambda: not local.leftovers(first), "the first folder to go")

    assert local.saved(resumed) == {"working-folder/step": "2\n"}
    local.client.delete(resumed)


def test_a_stopped_jobs_files_are_kept(local):
    pk = local.submit("trap 'echo saved > last; exit' TERM; echo up; sleep 600 & wait")
    local.until_logged(pk, "up")

    local.client.stop(pk)

    assert local.end_of(pk)["status"] == "stopped"
    assert local.saved(pk) == {"working-folder/last": "saved\n"}


LOSES_ITS_OUTPUTS = 'echo weights > model; rm -r "$(dirname "$POLYAXON_RUN_OUTPUTS_PATH")"'


def set_aside(message):
    return Path(re.search(r"could not be kept, and are set aside in (.*?): \[Errno 2\]", message)[1])


@pytest.mark.slow
@pytest.mark.parametrize("ttl", [0, 600])
def test_a_folder_that_cannot_be_saved_is_set_aside_until_its_run_is_deleted(own_platform, ttl):
    platform = own_platform()

    ended = platform.run(LOSES_ITS_OUTPUTS, termination={"ttl": ttl})

    assert (ended["status"], ended["reason"]) == ("failed", "outputs_lost")
    folder = set_aside(ended["message"])
    assert (folder / "model").read_text() == "weights\n"
    platform.client.delete(ended["id"])
    wait_until(lambda: not folder.parent.exists(), "the folder to go")


@pytest.mark.slow
def test_the_history_of_a_stopped_run_says_where_a_folder_that_could_not_be_saved_lies(own_platform):
    platform = own_platform()
    pk = platform.submit(f"{LOSES_ITS_OUTPUTS}; echo up; sleep 600")
    platform.until_logged(pk, "up")

    platform.client.stop(pk)

    assert platform.end_of(pk)["status"] == "stopped"
    [warning] = platform.warnings(pk)
    assert (set_aside(warning) / "model").read_text() == "weights\n"


def test_resume_says_when_there_is_nothing_to_resume_from(local):
    pk = local.run("touch .env")["id"]

    result = local.cli("resume", pk, "--wait")

    assert f"note: there is nothing to resume from: #{pk} saved no file, so this run starts afresh" in result.stderr


@pytest.mark.extended
@pytest.mark.services
def test_a_local_jobs_files_come_back_from_the_bucket(own_platform, s3):
    platform = own_platform(POLYAXON_STORAGE_URL=s3.new_url(), **s3.env)
    pk = platform.run("sh train.sh", files={"train.sh": TRAIN.replace(" && [ ! -e scratch ]", ""), **CODE})["id"]
    shutil.rmtree(platform.home.path / "working-copies")

    resumed = platform.end_of(platform.client.resume(pk)["id"])["id"]

    assert platform.logs(resumed, "master-0") == "found 1 weights-1 edited same\n"
    shutil.rmtree(platform.home.path / "working-copies")
    assert [path for path in files_of(platform, pk) if "checkpoint" in path] == [
        "working-folder/out/checkpoint-2/model"
    ]


@pytest.mark.extended
@pytest.mark.cluster
def test_a_kubeflow_job_keeps_its_files_but_not_a_volume_that_is_mounted_among_them(kubernetes, tmp_path):
    main = {
        "name": "pytorch",
        "image": "python:3.11-slim",
        "command": ["sh", "-c", "echo 1 > data/set; echo 2 > model"],
        "volumeMounts": [
            {"name": "data", "mountPath": "/code/data"},
            {"name": "data", "mountPath": "/code/more", "subPath": "more"},
        ],
    }
    pod = {"containers": [main], "volumes": [{"name": "data", "emptyDir": {}}]}
    spec = {"pytorchReplicaSpecs": {"Master": {"template": {"spec": pod}}}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "keeps"}, "spec": spec}
    (tmp_path / "job.json").write_text(json.dumps(job))

    pk = kubernetes.json("run", "-f", tmp_path / "job.json", "--code", tmp_path)["id"]

    assert kubernetes.end_of(pk)["status"] == "succeeded"
    assert kubernetes.saved(pk) == {"working-folder/model": "2\n"}
    kubernetes.client.delete(pk)


LIGHTNING = """
    import glob, torch, pytorch_lightning as lightning

    class Line(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch, index):
            print("epoch", self.current_epoch)
            return self.layer(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    found = glob.glob("lightning_logs/*/checkpoints/*.ckpt")
    trainer = lightning.Trainer(max_epochs=1 + len(found), enable_progress_bar=False)
    trainer.fit(Line(), torch.utils.data.DataLoader(torch.ones(1, 1)), ckpt_path=found[0] if found else None)
"""


@pytest.mark.extended
@pytest.mark.frameworks
def test_stock_lightning_resumes_from_its_own_checkpoint(local, framework_path):
    python = shutil.which("python", path=framework_path("mlflow"))
    first = local.run(f"{python} fit.py", files={"fit.py": LIGHTNING, **CODE})["id"]

    resumed = local.end_of(local.client.resume(first)["id"])["id"]

    assert [re.findall(r"^epoch \d", local.logs(pk, "master-0"), re.MULTILINE) for pk in (first, resumed)] == [
        ["epoch 0"],
        ["epoch 1"],
    ]
    assert "working-folder/lightning_logs/version_1/checkpoints/epoch=1-step=2.ckpt" in files_of(local, resumed)


TRAINER = """
    import sys, torch, transformers
    from transformers.trainer_utils import get_last_checkpoint

    class CrashOnce(transformers.TrainerCallback):
        def on_save(self, args, state, control, **rest):
            print("saved step", state.global_step)
            if state.global_step == 2:
                sys.exit(1)

    [arguments] = transformers.HfArgumentParser(transformers.TrainingArguments).parse_args_into_dataclasses()
    config = transformers.GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1)
    rows = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 8
    trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), arguments, None, rows, callbacks=[CrashOnce])
    trainer.train(resume_from_checkpoint=get_last_checkpoint(arguments.output_dir))
"""


@pytest.mark.extended
@pytest.mark.frameworks
def test_a_stock_trainer_goes_on_from_its_output_dir_in_the_next_attempt(local, framework_path):
    python = shutil.which("python", path=framework_path("mlflow"))
    options = "--output_dir out --max_steps 4 --save_steps 2 --save_total_limit 1 --disable_tqdm true"

    run = local.run(
        f"HF_HUB_OFFLINE=1 {python} fit.py {options}",
        files={"fit.py": TRAINER, **CODE},
        environment={"max_restarts": 1},
    )

    assert (run["status"], run["attempt"]) == ("succeeded", 2)
    assert re.findall(r"saved step (\d)", local.logs(run["id"], "master-0")) == ["2", "4"]
    models = {path for path in files_of(local, run["id"]) if path.endswith(".safetensors")}
    assert models == {"working-folder/out/checkpoint-4/model.safetensors"}
