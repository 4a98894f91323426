"""The XSpace protobuf, as TensorFlow and JAX write it."""
