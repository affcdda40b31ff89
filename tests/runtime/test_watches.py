"""How often a host is asked about its jobs."""

from flywheel.runtime.ssh._host import _PACE


def test_agents_over_ssh_share_four_looks_a_second_however_much_they_say():
    moments = [number / 100 for number in range(100)]
    looks = {_PACE.next_look(now, quiet=0, for_output=True) for now in moments}
    assert looks == {0.25, 0.5, 0.75, 1}
    assert _PACE.next_look(0, quiet=0) == 1 / 64  # a gate's end is still noticed at once
