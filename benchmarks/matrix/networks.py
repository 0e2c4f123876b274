"""A node with a posterior for each joint state of its parents, which have ten states each."""

import numpy as np

import bayesjax as bj
from benchmarks.matrix.cases import KEY, RANDOM, case, generator, job, keys


def family(size):
    """The network under K2, and rows in which the parents' joint states follow Zipf's law."""
    names, ids = [f"p{i}" for i in range(round(np.log10(size)))], keys(size, "zipf")
    states = dict.fromkeys(names, range(10)) | {"y": range(2)}
    columns = *np.unravel_index(ids, [10] * len(names)), generator().random(len(ids)) < 0.2
    data = {name: column.astype(np.int8) for name, column in zip(states, columns, strict=True)}
    return bj.BayesianNetwork({"y": names}, states, prior="k2"), data


def places(data):
    *parents, y = data.values()
    return np.ravel_multi_index(parents, [10] * len(parents)) * 2 + y


def tables(data, size):
    *parents, _ = data.values()
    counts = [np.bincount(column, minlength=10) + 1.0 for column in parents]
    counts.insert(0, np.bincount(places(data), minlength=2 * size).reshape(size, 2) + 1.0)
    return [count / count.sum(-1, keepdims=True) for count in counts]


@case("Mean tables from rows", "network")
def _(size, interface):
    net, data = family(size)

    def ours():
        means = net.condition(data).mean
        return [means[name] for name in net]

    def digest(found):
        return list(map(np.ravel, found))

    return job(interface, ours, peer=lambda: tables(data, size), digest=digest)


@case("`log_prob` of rows", "network")
def _(size, interface):
    net, data = family(size)
    (own, *roots), new = tables(data, size), {name: c[:size] for name, c in data.items()}

    def numpy():
        each = (np.log(root)[column] for root, column in zip(roots, new.values(), strict=False))
        return np.log(own.ravel()[places(new)]) + sum(each)

    return job(interface, net.condition(data).log_prob, new, peer=numpy)


@case("`query`", "network")
def _(size, interface):
    net, data = family(size)
    (own, *roots), posterior = tables(data, size), net.condition(data)

    def numpy():
        joint = own[:, 1]
        for root in roots[:0:-1]:
            joint = joint.reshape(-1, 10) @ root
        return joint * roots[0] / (joint @ roots[0])

    return job(interface, lambda: posterior.query("p0", {"y": 1}).probability, peer=numpy)


@case("`sample`", "network")
def _(size, interface):
    (net, data), rng = family(size), generator()
    own, *roots = tables(data, size)

    def numpy():
        parents = [rng.choice(10, size, p=root) for root in roots]
        y = rng.random(size) < own[np.ravel_multi_index(parents, [10] * len(parents)), 1]
        return [*parents, y]

    return job(interface, net.condition(data).sample, KEY, size, peer=numpy, **RANDOM)
