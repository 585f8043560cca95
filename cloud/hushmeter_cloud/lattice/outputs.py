"""The second half of a lattice plan: its stacks become concealed outputs, a few at a time."""

from collections.abc import Callable, Iterator

from hushmeter_cloud.lattice.jobs import Job, run_job
from hushmeter_cloud.lattice.pools import Pool, Pools, started_ahead
from hushmeter_cloud.lattice.shelf import Shelf
from hushmeter_cloud.lattice.stacks import Stack, Stacker, deal_shares
from hushmeter_core.lattice.rings import Ring, ring_for
from hushmeter_core.lattice.wire import Lattice, Output
from hushmeter_core.plan import Plan

_FEWEST_TILES = 32  # in a stack that is split to share it out, since each part is concealed
_BYTES_PER_TASK = 64 << 20  # of one variable's blocks, if they must be sent

_Started = tuple[Stack, list[Callable[[], dict[int, bytes]]]]


def outputs_of(
    plan: Plan, lattice: Lattice, shelf: Shelf, stacker: Stacker, pools: Pools
) -> Iterator[Output]:
    ring, moduli = ring_for(lattice.degree), len(lattice.keys)
    pool = pools.for_products(moduli * product_seconds(ring, stacker.tiles, stacker.outputs))
    most = max(_FEWEST_TILES, -(-stacker.tiles * moduli // pool.width()))
    if not pool.shares_disk:
        most = min(most, _BYTES_PER_TASK // ring.block_bytes)
    started = _start(plan, lattice, shelf, stacker.finish(most), pool)
    for stack, results in started_ahead(started, -(-pool.width() // moduli)):
        by_modulus, groups = [result() for result in results], stack.layout.astype("<i4").tobytes()
        for term in stack.terms:
            yield Output(term, groups, [concealed[term] for concealed in by_modulus])


def _start(
    plan: Plan, lattice: Lattice, shelf: Shelf, stacks: list[Stack], pool: Pool
) -> Iterator[_Started]:
    moduli = ring_for(lattice.degree).plain_moduli[: len(lattice.keys)]
    dealers = [deal_shares(stacks, plan.groups, modulus) for modulus in moduli]
    for stack in stacks:
        factors = {term: tuple(sorted(plan.terms[term].factors)) for term in stack.terms}
        layout, results = stack.layout, []
        for number, key in enumerate(lattice.keys):
            tiles = [{v: shelf.block_name(key, b) for v, b in each.items()} for each in stack.tiles]
            shares, keys, read = next(dealers[number]), shelf.key_names(key), shelf.files.read
            job = Job(lattice.degree, number, factors, layout, shares, keys, tiles, read)
            results.append(pool.submit(run_job, job if pool.shares_disk else job.packed()))
        yield stack, results


def product_seconds(ring: Ring, tiles: int, outputs: int) -> float:
    """For one modulus on one core, roughly. A square needs no relinearisation."""
    per_megabyte = 0.002 * tiles * (1 if ring.degree == 2 else 10) + 0.04 * outputs
    return per_megabyte * ring.block_bytes / 1e6
