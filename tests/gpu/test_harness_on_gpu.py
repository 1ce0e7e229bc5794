from support.harness_faults import *  # noqa: F403

DEVICE = "auto"


def test_a_poisoned_context_costs_one_row(run):
    assert run.rows["kills_the_context"]["status"] == "error"


def test_a_call_that_cannot_be_replayed_is_flagged(run):
    assert any("cannot be replayed" in flag for flag in run.rows["always_synchronises"]["flags"])
    assert not any("cannot be replayed" in flag for flag in run.rows["right"]["flags"])


def test_the_wave_size_is_probed(run):
    runtime = run.results["runtime"]
    assert runtime["wave_probed"] == runtime["wave_reported"] in (32, 64)
