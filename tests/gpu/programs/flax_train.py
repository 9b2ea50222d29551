"""Training a small network with JAX, Flax and Optax."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax


class Network(nn.Module):
    @nn.compact
    def __call__(self, images):
        features = nn.relu(nn.Conv(16, (3, 3))(images)).reshape(len(images), -1)
        return nn.Dense(10)(nn.relu(nn.Dense(512)(features)))


network, optimiser = Network(), optax.adam(1e-3)
images, labels = jax.random.normal(jax.random.key(0), (128, 16, 16, 3)), jnp.arange(128) % 10
weights = network.init(jax.random.key(1), images)
state = optimiser.init(weights)


@jax.jit
def step(weights, state, images):
    def loss(weights):
        logits = network.apply(weights, images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(weights, updates), state, value


for _ in range(50):
    weights, state, value = step(weights, state, images)
print(value)
