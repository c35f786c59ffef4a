"""The two hot loops: the fetch before the adapter, and the lanes and time reducer behind it.

Importing this loads numba, so its callers do so on first use.
"""

import numpy as np

from salab.jit import compiled
from salab.numbers import Tensor


@compiled("the stream engine's fetch")
def fetch(memory: Tensor, elements: Tensor, blocks: Tensor, width: int) -> Tensor:
    """The streams, [element, block], with zeros past the end of a row of `width` columns.

    `elements` and `blocks` each hold a row of addresses and a row of columns, which add up.
    """
    streams = np.zeros((elements.shape[1], blocks.shape[1]), memory.dtype)
    for element in range(elements.shape[1]):
        address, column = elements[0, element], elements[1, element]
        for block in range(blocks.shape[1]):
            if column + blocks[1, block] < width:
                streams[element, block] = memory[address + blocks[0, block]]
    return streams


@compiled("the stream engine's lanes")
def contract(
    streams: Tensor, pops: Tensor, sources: Tensor, weights: Tensor, targets: Tensor, sums: Tensor
) -> tuple[int, int]:
    """Run one program on several streams side by side. Returns the pops and packets of each.

    streams: [element, stream]              what the fetch sends
    pops:    [step]                         from the adapter's trace
    sources: [step, slot]                   from the adapter's trace
    weights: [step, lane, slot in a group]  what the TRF reads out; each group sees the same
    targets: [step]                         the accumulator slot that the step adds to
    sums:    [accumulator slot, lane, output x stream], added to in place
    """
    steps, lanes, group = weights.shape
    count, width, pairs = streams.shape[1], sums.shape[2], group // 2
    packet = np.zeros((group, width), sums.dtype)
    # A heap: node 1 is the root, node n adds nodes 2n and 2n+1, and the last half add products.
    tree = np.zeros((group, width), sums.dtype)
    popped = packets = 0
    for step in range(steps):
        popped += pops[step]
        packets += 1
        for place in range(group):
            for output in range(width // count):
                # Unsigned indices cannot wrap round, which lets numba vectorise the copy.
                source, start = sources[step, output * group + place], np.uint64(output * count)
                for i in range(np.uint64(count)):
                    packet[place, start + i] = streams[np.uint64(source), i] if source >= 0 else 0
        target = targets[step]
        for lane in range(lanes):
            if group == 1:
                weight = weights[step, lane, 0]
                for i in range(width):
                    sums[target, lane, i] += packet[0, i] * weight
                continue
            for n in range(pairs):
                left, right = weights[step, lane, 2 * n], weights[step, lane, 2 * n + 1]
                for i in range(width):
                    tree[pairs + n, i] = packet[2 * n, i] * left + packet[2 * n + 1, i] * right
            for n in range(pairs - 1, 0, -1):
                for i in range(width):
                    tree[n, i] = tree[2 * n, i] + tree[2 * n + 1, i]
            for i in range(width):
                sums[target, lane, i] += tree[1, i]
    return popped, packets
