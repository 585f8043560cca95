"""Has the cloud evaluate a plan's products on the lattice, lifting whatever it lacks first."""

from collections.abc import Mapping

from msgspec.structs import replace

from hushmeter.analyst import Analyst
from hushmeter.answers import Answer, Reader, decrypted, term_bound
from hushmeter.lattice.lifting import Supplier
from hushmeter.lattice.opening import OpenedSums, unfit_output
from hushmeter_core.envelope import KEY_ID_BYTES
from hushmeter_core.errors import UnavailableError
from hushmeter_core.lattice.rings import Ring, ring_for
from hushmeter_core.lattice.wire import Lattice, Output, Wanted
from hushmeter_core.plan import Plan, Term
from hushmeter_core.words import BITS

_ATTEMPTS = 5


def products_of(plan: Plan) -> list[Term]:
    return [term for term in plan.terms if len(term.factors) > 1]


def parameters_for(plan: Plan, magnitudes: Mapping[int, int], most: int) -> tuple[Ring, int]:
    """The ring, and how many plain moduli hold the products of `most` rows."""
    ring = ring_for(max(len(term.factors) for term in plan.terms))
    bound = most * max(term_bound(term, magnitudes) for term in products_of(plan))
    return ring, ring.moduli_for(bound)


def ask_lattice(
    analyst: Analyst,
    plan: Plan,
    magnitudes: Mapping[int, int],
    *,
    most: int,
    rows: Term | None = None,
    all_rows: bool = False,
) -> Answer:
    """Like `ask`. `most` is a guess at the rows in a group, and the answer's counts decide."""
    for _ in range(_ATTEMPTS):
        ring, moduli = parameters_for(plan, magnitudes, most)
        keys = [] if plan.dry else analyst.lattice_keys.keys(ring, moduli)
        ids = [key.id for key in keys] or [bytes([n]) * KEY_ID_BYTES for n in range(moduli)]
        asked = replace(plan, lattice=Lattice(ring.degree, tuple(ids)), bits=BITS)
        supplier = Supplier(analyst, keys)
        reader = _LatticeReader(analyst, asked, supplier, rows, all_rows=all_rows)
        reader.read()
        if plan.dry:
            return decrypted(analyst, asked, reader, magnitudes)
        if reader.results.wanted:
            supplier.note(reader.results.wanted)
            supplier.send()
            continue
        counts = {term: reader.answer.readings[term].tolist() for term in products_of(plan)}
        most = max(max(each, default=0) for each in counts.values())
        if parameters_for(plan, magnitudes, most)[1] <= moduli:
            answer = decrypted(analyst, asked, reader, magnitudes)
            for term, each in counts.items():
                bound = term_bound(term, magnitudes)
                answer.sums[term] = reader.opened[term].checked([n * bound for n in each])
            return answer
    raise UnavailableError(
        f"the cloud still lacks lattice blocks after {_ATTEMPTS} rounds of uploads. If readings "
        "are arriving, end the query's time range before them; if not, narrow the query, or have "
        "the operator raise `lattice_bytes` in the cloud's limits.json"
    )


class _LatticeReader(Reader):
    def __init__(
        self,
        analyst: Analyst,
        plan: Plan,
        supplier: Supplier,
        rows: Term | None,
        *,
        all_rows: bool,
    ) -> None:
        super().__init__(analyst, plan, rows, all_rows=all_rows)
        self._supplier, keys = supplier, supplier.keys
        self.opened = {term: OpenedSums(keys, plan.groups) for term in products_of(plan) if keys}

    def is_in_results(self, term: Term) -> bool:
        return len(term.factors) == 1

    def _read_lattice(self, item: Output | Wanted) -> None:
        terms = self._plan.terms
        if isinstance(item, Wanted):
            self._supplier.note(item)
            self._supplier.work_ahead()
        elif item.term >= len(terms) or terms[item.term] not in self.opened:
            raise unfit_output()
        else:
            self.opened[terms[item.term]].add(item)
