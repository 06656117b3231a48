"""Makes Adam known to gin, whose own `gin.tf` does not import on current TensorFlow."""

import gin
import tensorflow as tf

gin.external_configurable(tf.compat.v1.train.AdamOptimizer, "Adam")
