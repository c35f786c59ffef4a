# %% [markdown]
# # Lab 01: From convolution to matrix product
#
# Most accelerators do one thing well: multiply two matrices. Most image networks are made of
# something else, convolutions. This lab shows the rearrangement that joins the two, called
# **im2col** ("image to columns"), and what it costs.
#
# **You will be able to** turn any convolution into a matrix product, give that product's shape,
# and say how much extra memory it takes.
#
# **Builds on** lab 00 and numpy slicing. **Takes** about 60 minutes.

# %%
import numpy as np

import salab
from salab.views import Slider, explore
from salab.views import im2col as draw

# %% [markdown]
# ## 1. One window, by hand
#
# A convolution slides a small grid of **weights**, the **kernel**, over an image. The image's
# values are called **activations**. At each position the kernel covers a **window** of the image.
# Multiply each activation by the weight on top of it, add the products, and you have one output
# pixel.
#
# $$
# x = \begin{bmatrix} \mathbf{1} & \mathbf{2} & 0 \\ \mathbf{3} & \mathbf{1} & 4 \\ 0 & 2 & 5
# \end{bmatrix}
# \qquad
# w = \begin{bmatrix} 2 & 0 \\ 1 & -1 \end{bmatrix}
# $$
#
# The first window is in bold. It gives $1 \cdot 2 + 2 \cdot 0 + 3 \cdot 1 + 1 \cdot (-1) = 4$.
# One step to the right, the second window gives 1. Each "multiply, then add to the running sum"
# is a **MAC** (multiply-accumulate), so this pixel took four. Each position in the kernel is
# called a **tap**.
#
# ### Exercise 1: two outputs by hand
#
# The output is 2 × 2, and its top row is (4, 1). Work out the bottom row on paper, and give it as
# a pair of numbers.

# %%
bottom_row = (3 * 2 + 1 * 0 + 0 * 1 + 2 * -1, 1 * 2 + 4 * 0 + 2 * 1 + 5 * -1)  # SOLUTION

salab.check("im2col.bottom_row", bottom_row)

# %% [markdown]
# ## 2. Every window becomes a row
#
# Look at that sum again. It is a dot product of two lists: the window read row by row,
# $(1, 2, 3, 1)$, and the kernel read the same way, $(2, 0, 1, -1)$.
#
# Every output pixel is a dot product with the *same* list of weights. So write each window as a row
# of a matrix $A$, and the weights as the column of a matrix $B$. The product $A \times B$ then
# holds every output pixel. That is all there is to im2col. (The name comes from libraries that
# write each window as a column. This course always uses rows.)

# %%
x = np.array([[1, 2, 0], [3, 1, 4], [0, 2, 5]])
w = np.array([[2, 0], [1, -1]])

a = salab.im2col(x[None, None], kernel=(2, 2))  # salab wants a stack of images, hence the Nones
print(a)
print("top row of the output:", (a @ w.ravel())[:2])
# > [[1 2 3 1]
# >  [2 0 1 4]
# >  [3 1 0 2]
# >  [1 4 2 5]]
# > top row of the output: [4 1]

# %% [markdown]
# Three settings change where the windows fall.
#
# | Setting | What it does |
# |:--|:--|
# | **stride** | How far the window moves at each step. |
# | **padding** | How many zeros surround the image, so that windows can reach its border. |
# | **dilation** | How far apart the taps are. At 1 they touch. At 2 they skip every second pixel. |
#
# **Predict.** The image below is 5 × 5 and the kernel 3 × 3, so $A$ is 9 × 9: nine windows of nine
# taps. What shape will it have at stride 2? Which of the three settings will change its number of
# *columns*?
#
# Press play to fill $A$, then move one slider at a time. The pixels are numbered 1 to 25, so that
# you can follow each of them into $A$.

# %%
image = np.arange(1, 26).reshape(1, 5, 5)
weights = np.array([[1, 0, 2], [0, -1, 0], [1, 1, -2]])


def one_channel(kernel, stride, padding, dilation):
    return draw.windows(image, weights[None, None, :kernel, :kernel], stride, padding, dilation)


explore(
    one_channel,
    kernel=Slider(range(1, 4), 3),
    stride=Slider(range(1, 4), 1),
    padding=Slider(range(3), 0),
    dilation=Slider(range(1, 4), 1),
)

# %% [markdown]
# **What happened.** At stride 2, $A$ is 4 × 9. Only the kernel's size changes the columns. The
# three settings decide how many windows there are and which pixels each one picks up. The matrix
# product never knows about them, which is why one piece of hardware can serve every kind of
# convolution.
#
# Along one axis, a kernel with $T$ taps and dilation $d$ covers a **span** of
#
# $$\text{span} = (T - 1)\,d + 1$$
#
# pixels, gaps included. At dilation 3, three taps span 7 pixels, so they do not fit this image
# unless you pad it.
#
# ### Exercise 2: how many windows fit
#
# Return the number of outputs along one axis. The input has `size` pixels and `pad` zeros at
# *each* end. A window that would hang over the end does not count. Test your formula against the
# explorer before you check it.


# %%
def output_size(size, taps, stride, pad, dilation):
    # BEGIN SOLUTION
    span = (taps - 1) * dilation + 1
    room = size + 2 * pad - span  # how far the first window can still move
    return room // stride + 1
    # END SOLUTION


salab.check("im2col.output_size", output_size)

# %% [markdown]
# ## 3. Channels and filters
#
# A network is a chain of steps called **layers**, and each layer's output is the next one's input.
# That input has several **channels**, or images of the same size: red, green and blue at first, and
# hundreds deeper in the network.
#
# A window goes through all the channels, so the kernel has a grid of weights for each. One such
# stack of grids is a **filter**, and it makes one output channel. A layer has many filters.
#
# **Predict.** When you add a channel, which of $A$ and $B$ grows, and in which direction? What
# about when you add a filter?


# %%
def many_channels(channels, filters):
    x = np.arange(1, 28).reshape(3, 3, 3)
    w = np.random.default_rng(1).integers(-2, 3, (4, 3, 2, 2))
    return draw.windows(x[:channels], w[:filters, :channels])


explore(many_channels, channels=Slider(range(1, 4), 2), filters=Slider(range(1, 5), 3))

# %% [markdown]
# **What happened.** A channel makes each dot product longer, so $A$ gets wider and $B$ taller. A
# filter adds a column to $B$ and leaves $A$ alone: every filter reads the same windows. More
# images, a larger **batch**, would add rows to $A$ and leave $B$ alone.
#
# The rest of the course names a matrix product by three sizes. $A$ is $M \times K$ and $B$ is
# $K \times N$, and we call the whole an $M \times K \times N$ product.
#
# | Size | Counts | For a convolution |
# |:--|:--|:--|
# | $M$ | rows of $A$ | one for each output pixel of each image |
# | $K$ | terms in each sum | one for each weight of a filter, in (channel, $r$, $s$) order |
# | $N$ | columns of $B$ | one for each filter |
#
# Call the kernel's height $R$ and its width $S$, and let a tap be in row $r$ and column $s$. Then
# **(channel, $r$, $s$) order** means all of channel 0, row by row, then all of channel 1, and so
# on. It is the order that numpy's `ravel` gives.
#
# The product takes $M K N$ MACs, exactly as many as the convolution. Libraries call it a **GEMM**,
# for "general matrix multiply". Here is a layer that you will meet again in labs 05 and 06.

# %%
layer = salab.Conv(in_channels=3, out_channels=8, input_size=(8, 8), kernel=(3, 3))
gemm = layer.gemm
print(f"M = {gemm.m}, K = {gemm.k}, N = {gemm.n}: {gemm.macs} MACs")
# > M = 36, K = 27, N = 8: 7776 MACs

# %% [markdown]
# ### Exercise 3: the shape of the product
#
# Return `(M, K, N)` for a convolution with stride 1, dilation 1 and no padding.


# %%
def gemm_shape(x_shape, w_shape):
    batch, channels, height, width = x_shape
    filters, _, r, s = w_shape
    # BEGIN SOLUTION
    pixels = (height - r + 1) * (width - s + 1)
    return batch * pixels, channels * r * s, filters
    # END SOLUTION


salab.check("im2col.gemm_shape", gemm_shape)

# %% [markdown]
# ### Exercise 4: write im2col
#
# Build $A$ yourself, for one image `x` of shape (channels, height, width) and a kernel `r` high and
# `s` wide, with no padding. Give $A$ one row for each window, taking the windows from left to right
# and then down. Its columns go in (channel, $r$, $s$) order, as in the explorer. Plain loops are
# fine.


# %%
def unroll(x, r, s, stride):
    # BEGIN SOLUTION
    _, height, width = x.shape
    rows = []
    for i in range(0, height - r + 1, stride):
        for j in range(0, width - s + 1, stride):
            rows.append(x[:, i : i + r, j : j + s].ravel())  # ravel keeps the channel outermost
    return np.array(rows)
    # END SOLUTION


salab.check("im2col.unroll", unroll)

# %% [markdown]
# ## 4. Break it: the wrong order
#
# Why insist on (channel, $r$, $s$)? Some libraries store weights with the channel *last*. Suppose
# that we flatten such a filter as it comes, and multiply it by our $A$.

# %%
x = np.arange(1, 19).reshape(1, 2, 3, 3)  # one image, two channels
w = np.array([[[1, 0], [0, 2]], [[0, -1], [3, 0]]])  # one filter: (channel, r, s)
a = salab.im2col(x, kernel=(2, 2))

print("channel first:", a @ w.ravel())
print("channel last: ", a @ w.transpose(1, 2, 0).ravel())
# > channel first: [39 44 54 59]
# > channel last:  [55 60 70 75]

# %% [markdown]
# The shapes fit, nothing complains, and every number is wrong. The same eight weights are there,
# but most now meet another weight's pixel. Any order works if $A$ and $B$ share it, and the
# hardware cannot tell when they do not. Keep this failure in mind: a machine that lines values up
# by position alone gives wrong answers, not errors.
#
# ## 5. What the copy costs
#
# im2col adds no arithmetic, but it does add data. Windows overlap, and each row of $A$ holds its
# own copy of its window.
#
# **Predict.** The picture opens on a 1 × 1 kernel, which stores each pixel once. With a 3 × 3
# kernel at stride 1, how many times does $A$ hold a pixel from the middle of the image? And one
# from a corner? Which stride would store no pixel twice?

# %%
explore(
    draw.copies,
    size=Slider(range(7, 17), 8, "image size"),
    kernel=Slider(range(1, 8), 1),
    stride=Slider(range(1, 5), 1),
    pads=Slider(range(4), 0, "padding"),
)

# %% [markdown]
# **What happened.** A middle pixel is stored 9 times, once for each tap that passes over it. A
# corner is stored once. The 64 values of the image become 324, and on a large image, where nearly
# every pixel is in the middle, the growth approaches
#
# $$\frac{R \times S}{\text{stride}^2}.$$
#
# When the stride equals the kernel size, the windows stop overlapping. A larger stride skips
# some pixels altogether.
#
# The numbers get large. An early layer of ResNet-18, a standard image network, reads 64 channels of
# 56 × 56 pixels: 200,704 values. With a 3 × 3 kernel and padding 1, its $A$ holds 1,806,336.
#
# Real accelerators seldom store all of $A$. They work out each element's address and fetch it
# when it is needed, as salab's array does. That saves the space, but each pixel is still *read*
# up to nine times. Labs 07 to 09 study a machine that cuts the reads too.
#
# ### Exercise 5: count the copies
#
# Take one row of `size` pixels and a kernel of `taps` taps, with no padding. Return a list that
# says, for each pixel, how many windows contain it. For 5 pixels, 3 taps and stride 1 it is
# `[1, 2, 3, 2, 1]`.


# %%
def copies(size, taps, stride):
    # BEGIN SOLUTION
    counts = [0] * size
    for start in range(0, size - taps + 1, stride):
        for tap in range(taps):
            counts[start + tap] += 1
    return counts
    # END SOLUTION


salab.check("im2col.copies", copies)

# %% [markdown]
# ## What to remember
#
# - im2col writes each window as a row of $A$ and each filter as a column of $B$.
# - $M$ is batch × output pixels, $K$ is channels × $R$ × $S$, and $N$ is the number of filters.
# - Stride, padding and dilation change only which values go into $A$.
# - The MACs stay the same, but a pixel is stored or read up to $R \times S$ times.
#
# Next, [lab 02](02_counting_edges.ipynb) follows a matrix product through the hardware, one clock
# edge at a time.

# %%
salab.score("im2col")

# %% [markdown]
# ## Sources
#
# - K. Chellapilla, S. Puri and P. Simard, "High Performance Convolutional Neural Networks for
#   Document Processing", 2006: convolution unrolled into a matrix product.
# - [ONNX's Conv operator](https://onnx.ai/onnx/operators/onnx__Conv.html), whose rules for stride,
#   padding and dilation salab follows.
