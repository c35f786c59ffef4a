# %% [markdown]
# # Lab 06: From graph to silicon
#
# So far you have given the array one matrix product at a time. Nobody ships a model that way.
# They ship a file, and a compiler decides what each part of it becomes on the chip. That step is
# called **lowering**. This lab follows a trained network through it, from the file to the clock
# edge on which it recognises a handwritten digit.
#
# **You will be able to** say which unit runs each node of a model, work out a whole network's
# cycles, and find where a model of your own spends its time.
#
# **Builds on** labs 01 and 05. **Takes** about 75 minutes.

# %%
import numpy as np
import onnx

import salab
from salab.views import Choice, Slider, chart, explore, im2col
from salab.views import lowering as draw

# %% [markdown]
# ## 1. A model is a graph
#
# **ONNX** is a file format that PyTorch and most other frameworks can export. It holds the weights
# and a **graph**: a list of **nodes**, each of which applies one **operator** to named **tensors**,
# which are arrays of numbers with any number of axes. A node is what earlier labs called a layer.
# Here is all of lab 05's tiny network.

# %%
for node in onnx.load(salab.data_file("tiny_cnn.onnx")).graph.node:
    print(f"{node.output[0]:6} = {node.op_type}({', '.join(node.input)})")
# > maps   = Conv(x, conv_w, conv_b)
# > active = Relu(maps)
# > row    = Flatten(active)
# > y      = Gemm(row, fc_w, fc_b)

# %% [markdown]
# `Relu` turns negative values into zero. `Flatten` lays a tensor out as one row. `Gemm` is a matrix
# product plus a **bias**, one number added to each column of the result. It is lab 05's dense
# layer, named `fc` for "fully connected".
#
# The array can only multiply matrices, so a chip has a **vector unit** beside it: a row of simple
# **lanes**, each of which handles one element a cycle. Every node meets one of four fates. The
# array is this lab's "machine", and later labs swap in others.
#
# | Fate | When | Cycles |
# |:--|:--|:--|
# | **machine** work | It is a matrix product, or im2col makes it one. | Tiled on the array |
# | **vector** work | It computes anything else, or moves values. | Elements ÷ lanes, rounded up |
# | a **view** | It gives the same values, in the same order, a new shape. | 0 |
# | a **constant** | It reads only weights, so it can be done once, beforehand. | 0 |
#
# salab gives the vector unit as many lanes as the array has columns, and counts the elements of a
# node's largest input or output. So a Relu on 288 values takes 36 cycles beside an 8 × 8 array.
# This is only an estimate, unlike the array's count.
#
# The next model is real: it was trained on 1,437 handwritten digits of 8 × 8 pixels. Its
# `MaxPool` node keeps the largest of each 2 × 2 block.
#
# **Predict.** Its seven nodes are Conv, Relu, MaxPool, Conv, Relu, Flatten and Gemm. Which go to
# the array? The first Conv has the most MACs. Will it take the most cycles on an 8 × 8 array?
#
# Step through with the node slider. Each node's unit and cycles appear under it when you reach it.
# In the tensors below, each square block is a channel, and a stronger colour is a larger value.

# %%
images, labels = salab.digits("test")  # 360 images that the network was not trained on
digits = salab.lower(salab.data_file("digits_cnn.onnx"))


def run_one(image, size=8):
    return digits.run(salab.SystolicArray(size, size), {"image": images[[image]]}, keep=True)


explore(lambda image: draw.nodes(run_one(image), ahead=False), image=Slider(range(20), 3))

# %% [markdown]
# **What happened.** Three nodes go to the array, three to the vector unit, and Flatten costs
# nothing. The image changes every value, but never a cycle count: the time depends on shapes alone.
#
# The slowest node is the last. `conv1` does 2,592 MACs in 87 cycles, and `fc` only 480 MACs in 105.
# Section 3 shows why.
#
# ### Exercise 1: four fates
#
# Give each of these nodes its fate: `"machine"`, `"vector"`, `"view"` or `"constant"`. Here `x` is
# an activation of shape (4, 6), and `w` is a weight of shape (6, 3). Answer with a list of five.
#
# A view must keep the values in the same order when they are read row by row. That is stricter than
# numpy's idea of a view.
#
# 1. `Softmax(x)`, which turns each row into probabilities
# 2. `MatMul(x, w)`
# 3. `Reshape(x)` to (6, 4)
# 4. `Transpose(x)` to (6, 4)
# 5. `Transpose(w)`

# %%
fates = ["vector", "machine", "view", "vector", "constant"]  # SOLUTION

salab.check("graph.fates", fates)

# %% [markdown]
# ## 2. A node becomes a product
#
# A Conv node is lowered by im2col. Below is `conv1` at work on a real digit, with one of its
# eight trained filters. To keep the arithmetic readable, the pixels are shown from 0 to 16 and
# the weights are multiplied by 10 and rounded.
#
# **Predict.** When you choose another filter, what happens to $A$? The top right corner of image 3
# is blank. Will an image with more ink need more rows of $A$?

# %%
trained_filters = run_one(0).tensors["conv1"][1]  # the node's second input


def rows_of_a(image, filter):
    pixels = np.rint(16 * images[image]).astype(int)
    return im2col.windows(pixels, np.rint(10 * trained_filters[[filter]]).astype(int))


explore(rows_of_a, image=Slider(range(20), 3), filter=Slider(range(8), 0))

# %% [markdown]
# **What happened.** $A$ has 36 rows of 9, whatever the image, and the filter does not change it. So
# the eight filters stand side by side in $B$, and the node is one product, $36 \times 9 \times 8$.
# Image 3's blank window, (0, 5), gets a row of zeros, and the array spends as long on it as on any
# other.
#
# A `MatMul` node needs no im2col, but it has a choice to make. Like numpy's `@`, it takes whole
# stacks of matrices. Say that $A$ is a stack of five matrices, each 3 × 4.
#
# - If all five meet the *same* $B$, such as a layer's weights, they become one tall $A$ of 15 × 4.
#   Each weight is then loaded once.
# - If each has its *own* $B$, they stay five separate products.
#
# ### Exercise 2: lower a MatMul
#
# `a_shape` is `(*stack, M, K)`, where `stack` is any number of leading sizes, or none. `b_shape`
# is either `(K, N)` or `(*stack, K, N)`. Return `(products, M, K, N)` for the work that the array
# gets. For example, `(5, 3, 4)` times `(4, 2)` gives `(1, 15, 4, 2)`.


# %%
def lower_matmul(a_shape, b_shape):
    *stack, m, k = a_shape
    n = b_shape[-1]
    # BEGIN SOLUTION
    matrices = int(np.prod(stack))  # 1 for an empty stack
    if len(b_shape) == 2:  # one B for all, so the stack is just more rows
        return 1, matrices * m, k, n
    return matrices, m, k, n
    # END SOLUTION


salab.check("graph.lower_matmul", lower_matmul)

# %% [markdown]
# ## 3. A product becomes tiles
#
# Why is the digits network's `fc`, at $1 \times 48 \times 10$, slower than its `conv1`, at
# $36 \times 9 \times 8$? The explorer cuts each into tiles, and the tiny network's two products as
# well. Its bars are the three counts of lab 05.
#
# **Predict.** The picture opens on lab 05's convolution. How many tiles do `conv1` and `fc` need on
# an 8 × 8 array? In which will streaming be the smallest part of the timeline?

# %%
tiny = salab.lower(salab.data_file("tiny_cnn.onnx"))
products = {layer.name: layer.work for layer in digits.layers if layer.work}
products |= {f"tiny {layer.name}": layer.work for layer in tiny.layers if layer.work}


def tiles(layer, schedule):
    return draw.tiles(salab.SystolicArray(8, 8, schedule=schedule), products[layer])


explore(
    tiles,
    layer=Choice(list(products), "tiny conv"),
    schedule=Choice(["back-to-back", "sequential"], "back-to-back"),
)

# %% [markdown]
# **What happened.** Tiles come from the size of $B$, not from the MACs. `conv1` has 2 tiles, and
# streams 36 rows through each. `fc` has 12 tiles and $M = 1$. It spends 8 cycles loading a tile,
# then streams a single row. The loads alone fill 96 of its 105 cycles.
#
# The tiny network shows the same, with figures that you know. Its `conv` has 4 tiles, and takes 161
# cycles back-to-back against 222 in sequence. Its `fc` has 72 tiles. Shadow registers cut 1,440
# cycles to 585, and still the utilization is 7.7%.
#
# In salab the nodes run one after another, so their cycles add. For the tiny network's Conv, Relu,
# Flatten and Gemm, that is
#
# $$161 + \lceil 288 / 8 \rceil + 0 + 585 = 782.$$
#
# `cost` does that sum for any model, and the command `salab run` prints the same report. Its last
# table has all four of lab 05's counts.

# %%
tiny.cost(salab.SystolicArray(8, 8))

# %% [markdown]
# ### Exercise 3: a whole network
#
# Return a network's cycles. `layers` is a list of `(fate, amount)` pairs. The amount is cycles
# for a `"machine"` layer, and elements for a `"vector"` or `"view"` layer. Two layers cannot share
# a cycle of the vector unit.


# %%
def network_cycles(layers, lanes):
    # BEGIN SOLUTION
    total = 0
    for fate, amount in layers:
        if fate == "machine":
            total += amount
        elif fate == "vector":
            total += (amount + lanes - 1) // lanes  # a part-filled last cycle still counts
    return total
    # END SOLUTION


salab.check("graph.network_cycles", network_cycles)

# %% [markdown]
# ## 4. Tiles become clock edges
#
# `cost` uses formulas. `run` uses none: it clocks the array edge by edge with real values, and
# checks each layer against onnxruntime, the usual program for running ONNX files.

# %%
run = digits.run(salab.SystolicArray(8, 8), {"image": images})
answers = run.outputs["scores"].argmax(axis=1)  # the digit with the highest score

print((answers == labels).sum(), "of", len(labels), "right")
print("wrong:", np.flatnonzero(answers != labels))
print("agrees with onnxruntime:", run.report.total["worst_error"] < 1e-5)
# > 355 of 360 right
# > wrong: [106 152 304 316 317]
# > agrees with onnxruntime: True

# %% [markdown]
# Now watch the last layer, $1 \times 48 \times 10$, on a 4 × 4 array. Its ten outputs are
# **scores**, one for each digit, and the highest is the network's answer. Each starts at its bias,
# and changes as partial sums leave the bottom of the array. The operands are rounded to two
# decimals, to fit the picture.
#
# **Predict.** Will the ten scores move together, or in groups? At most how many of the 16 PEs will
# do a MAC on one edge? Press ▶, then try image 106, which the network gets wrong.

# %%
explore(
    lambda image: draw.classifier(run_one(image, size=4), labels[image], poster=0),
    image=Slider([0, 3, 4, 9, 11, 13, 18, 19, 106, 152], 3),
)

# %% [markdown]
# **What happened.** The scores are built in groups of four, four and two, since the array has four
# columns. Each group needs 12 tiles to cover $K = 48$. The lone row of $A$ crosses the array as a
# thin diagonal, and no more than 4 PEs multiply at once. The others only pass the next weights
# down.
#
# Image 106 is an 8 that the network reads as a 1. The hardware made no mistake: onnxruntime gives
# the same answer. The fault is in what the network learned.
#
# ## 5. Break it: a transpose for free
#
# The file stores `fc`'s weights as 10 × 48, and the array needs a $B$ of 48 × 10. A view costs
# nothing and gives exactly that shape. Suppose that a compiler used one in place of the transpose.
# Here are both, on all 360 images.

# %%
kept = digits.run(salab.SystolicArray(8, 8), {"image": images}, keep=True)
features, w, bias, _ = kept.tensors["fc"]

for name, b in [("transpose", w.T), ("view", w.reshape(48, 10))]:
    scores = salab.SystolicArray(8, 8).matmul(features, b)
    right = (scores.output + bias).argmax(axis=1) == labels
    print(f"{name:9}  B is {b.shape}  {scores.cost.cycles} cycles  {right.mean():.0%} right")
# > transpose  B is (48, 10)  4336 cycles  99% right
# > view       B is (48, 10)  4336 cycles  12% right

# %% [markdown]
# The shape and the cycles are the same, and the network is hardly better than a guess. Memory is
# one long row of values. A view leaves that row alone and only cuts it up differently, while a
# transpose has to reorder it:
#
# $$
# \begin{bmatrix} 1 & 2 & 3 \\ 4 & 5 & 6 \end{bmatrix}
# \quad \text{viewed as } 3 \times 2: \begin{bmatrix} 1 & 2 \\ 3 & 4 \\ 5 & 6 \end{bmatrix}
# \quad \text{transposed}: \begin{bmatrix} 1 & 4 \\ 2 & 5 \\ 3 & 6 \end{bmatrix}
# $$
#
# No count of cycles could have caught this. That is why a lowering is tested with real values.
#
# ### Exercise 4: when a transpose is free
#
# Some transposes do leave memory as it was. Turning shape (1, 5) into (5, 1) moves nothing, and
# a good compiler makes it a view. Return `True` if `x.transpose(order)` keeps the values of any
# `x` of this `shape` in the same order, and `False` if not. As in numpy, axis `i` of the result
# is axis `order[i]` of `x`.


# %%
def is_view(shape, order):
    # BEGIN SOLUTION
    # An axis of size 1 can go anywhere. The others must stay in the order that they had.
    long_axes = [axis for axis in order if shape[axis] > 1]
    return long_axes == sorted(long_axes)
    # END SOLUTION


salab.check("graph.is_view", is_view)

# %% [markdown]
# ## 6. Your own model
#
# Put the path of any ONNX file in the cell below, or leave the digits network there. From
# PyTorch, `torch.onnx.export(model, (example_input,), "mine.onnx")` makes one. If the file leaves
# a size open, such as the length of a sentence, salab asks for it by name: give it in `dims`.
#
# **Predict.** Going from an 8 × 8 array to 32 × 32 buys 16 times the PEs. How much faster will
# the digits network get?

# %%
mine = salab.lower(salab.data_file("digits_cnn.onnx"), dims={})  # or salab.lower("mine.onnx")


def where_time_goes(rows, columns):
    return chart(mine.cost(salab.SystolicArray(rows, columns)))


sizes = [2, 4, 8, 16, 32, 64, 128]
explore(where_time_goes, rows=Slider(sizes, 8), columns=Slider(sizes, 8))

# %% [markdown]
# **What happened.** The digits network goes from 348 cycles to 231, only 1.5 times faster, and 58
# of the cycles saved come from the vector unit's extra lanes. No layer has more than 12 columns in
# its $B$, so further columns of PEs have nothing to hold.
#
# At 64 × 64 it is slower again, at 254 cycles. `fc` loads the same 48 rows, but now as one tall
# tile, whose long drain nothing can hide. An array is only fast for layers that fit its shape.
#
# ### Exercise 5: fit the array to the network (scored)
#
# You may have at most 64 PEs. Choose `(rows, columns)` for the fewest total cycles on `digits`,
# with one image and the usual weight-stationary, back-to-back array. The sizes need not be powers
# of two. Reason from the three shapes of $B$, or search with
# `digits.cost(salab.SystolicArray(rows, columns)).cycles`. You are scored against the best
# possible.

# %%
# BEGIN SOLUTION
# Twelve columns hold the widest B in one piece, and they give the vector unit twelve lanes.
shapes = [(rows, columns) for rows in range(1, 65) for columns in range(1, 64 // rows + 1)]
best_array = min(shapes, key=lambda shape: digits.cost(salab.SystolicArray(*shape)).cycles)
# END SOLUTION

salab.check("graph.best_array", best_array)

# %% [markdown]
# ## What to remember
#
# - Lowering makes each node machine work, vector work, a view or a constant.
# - A stack of products that share their $B$ becomes one product with a larger $M$.
# - MACs do not predict cycles. A layer with $M = 1$ spends its time loading weights.
# - A reshape is free, and a transpose in general is not.
# - Shapes give the cycles, but only real values show that a lowering is right.
#
# Next, [lab 07](07_stream_adapter.ipynb) meets a machine that convolves without im2col.

# %%
salab.score("graph")

# %% [markdown]
# ## Sources
#
# - [ONNX's operators](https://onnx.ai/onnx/operators/), which define what each node computes.
# - [Systolic Arrays Explained](https://systolic-arrays-explained.vercel.app), for the four-node
#   model's shapes, its weight-stationary counts and the approximate formula. The vector unit's
#   cycles and the digits network's counts are salab's own model.
# - E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten Digits", UCI Machine Learning
#   Repository (CC BY 4.0): the images.
