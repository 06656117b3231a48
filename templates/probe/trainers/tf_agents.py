"""The choices of TF-Agents' policies."""

from typing import Any, Optional

from ..choices import pending_choices
from ..crashes import note_exception
from ..entry import listens_to
from ..evidence import this_thread
from ..shares import Choice
from ..values import numbers_of


@listens_to("tf-agents-choice")
def _offer_choice(policy: Any, action: Any, is_batch: bool, count: Optional[int]) -> None:
    import tensorflow as tf

    def offer(*parts: Any) -> None:
        for row in zip(*parts) if is_batch else [parts]:  # A batch has a row for each environment.
            choice = Choice(numbers_of(row))
            choice.actions = count
            pending_choices.offer(policy, choice)

    if not this_thread.unwatched:
        # Inside a tf.function this code runs once, so the choice is offered by an operation of the graph.
        tf.numpy_function(offer, tf.nest.flatten(action), [])


@listens_to("policy-raised")
def _note_policys_exception(error: Exception) -> None:
    note_exception(error, "policy")
