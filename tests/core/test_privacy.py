import shlex

import pytest

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill._core.privacy import Placeholders, revealed, shown
from warpmill._core.processes import Command
from warpmill.study.study import Study


@pytest.fixture(autouse=True)
def home(monkeypatch):
    monkeypatch.setenv("HOME", "/nfs/u/alice")


@pytest.mark.parametrize(
    "line",
    [
        "--api-key s3cret",
        "--hf_token=s3cret --token 's3cret two' --token s3cret3",
        "--password -s3cret",
        "--apiKey s3cret CACHE_PASSWORD=s3cret API_KEY_2=s3cret",
        "+wandb.api_key=s3cret",
        "AWS_SECRET_ACCESS_KEY=s3cret DB_PASS=s3cret",
        "https://alice:s3cret@example.invalid/x",
        "--url=https://example.invalid/x?a=1&token=s3cret&b=2",
        "-H 'Authorization: Bearer s3cret'",
        """'{"n": 1, "api_key": "s3cret"}'""",
        "-c 'HF_TOKEN=s3cret python a.py --secret s3cret2'",
        "hf_s3cret" + "a" * 28,
        "/nfs/u/alice --in=/nfs/u/alice/a:/home/alice/b -I/nfs/u/alice/c file:///Users/alice/d",
    ],
)
def test_what_is_hidden_comes_back_as_it_was(line, monkeypatch):
    words, placeholders = shlex.split(line), Placeholders()
    hidden = [*map(placeholders.for_homes, placeholders.for_secrets(words))]
    for text in map(str, (hidden, shown(words))):
        assert "s3cret" not in text and "alice" not in text
    assert "s3cret" not in str(Command(words))
    for name, value in placeholders.variables.items():
        monkeypatch.setenv(name, value)
    assert [*map(revealed, hidden)] == words


def test_a_models_own_words_are_no_secrets():
    line = "--max-tokens 9 --eos-token end --tokenizer gpt2 --key 7 --sort-key len --pass 2"
    line += " --use-auth-token data --token-file t.txt --key-size big /nfs/u/alice2 a/home/b"
    assert shown(line.split()) == line.split()


def test_a_secret_that_is_not_set_is_asked_for():
    with pytest.raises(WarpmillError, match=r"set \$WARPMILL_SECRET_KEY"):
        revealed("--key=${WARPMILL_SECRET_KEY}")


def test_a_secret_in_an_app_file_is_not_shown_and_not_in_the_hash(tmp_path):
    def workload(text):
        ScratchStudy(tmp_path).write("apps/a/app.yaml", f"build: make\n{text}")
        return Study(tmp_path).workload("a")

    own = workload("command: a --api-key x /nfs/u/alice/b\nenvironment: {HF_TOKEN: y}")
    assert own.shown_command == ["a", "--api-key", "${WARPMILL_SECRET_API_KEY}", "~/b"]
    assert own.program.environment == {"HF_TOKEN": "y"}
    assert own.hash == workload("command: a /nfs/u/alice/b").hash != workload("command: a").hash
