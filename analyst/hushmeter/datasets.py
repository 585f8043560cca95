"""Exact statistics and logistic predictions on data that anyone encrypts under a public key.

    owner = datasets.Owner.generate(datasets.Parameters(count=100))
    server = datasets.Server(owner.public_key)
    server.add(datasets.Contributor(owner.public_key).encrypt([2**127, -3, 7]))
    owner.statistics(server.variance())["value"].standard_deviation()

It needs the `lattice` extra. See docs/datasets.md.
"""

from hushmeter_core.lattice_data.contributor import Contributor
from hushmeter_core.lattice_data.owner import Owner
from hushmeter_core.lattice_data.parameters import Parameters
from hushmeter_core.lattice_data.results import Prediction, Statistics
from hushmeter_core.lattice_data.server import Server

__all__ = ["Contributor", "Owner", "Parameters", "Prediction", "Server", "Statistics"]
