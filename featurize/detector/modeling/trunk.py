"""What the detector asks of the ImageNet network that it stands on."""

from abc import abstractmethod

from detectron2.modeling import Backbone
from torch import nn


class Trunk(Backbone):
    """A detectron2 backbone whose four maps have the strides 4, 8, 16 and 32."""

    @abstractmethod
    def early_parts(self) -> list[nn.Module]:
        """The layers up to the first map, in order.

        With ImageNet weights they are frozen. Beside bfloat16 they stay in float32.
        """

    @abstractmethod
    def own_name(self, stored: str) -> str | None:
        """The name here of a tensor in a file of ImageNet weights; None for the classifier's."""
