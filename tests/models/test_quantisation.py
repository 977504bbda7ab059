import numpy as np
import onnxruntime
import torch

from exist_ensemble.models.transformer.quantisation import save_int8


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.after = torch.nn.Linear(32, 16), torch.nn.Linear(32, 16)

    def forward(self, inputs, attention_mask):
        both = self.linear(inputs) + self.after(torch.nn.functional.gelu(inputs))
        return both / 2 * attention_mask[..., None]


def test_a_token_with_huge_values_neither_blurs_nor_changes_the_others(tmp_path):
    torch.manual_seed(0)
    layer, inputs, mask = Layer(), torch.randn(3, 5, 32), torch.ones(3, 5, dtype=torch.long)
    inputs[0, 0] *= 1000
    inputs[1, 1], inputs[1, 2] = 0, -0.75  # where a GELU is lowest
    exact = layer(inputs, mask).detach().numpy()
    save_int8(layer, inputs, mask, path := tmp_path / "layer.onnx")
    assert b"MatMulInteger" in path.read_bytes()
    feed = {"inputs": inputs.numpy(), "attention_mask": mask.numpy()}
    session = onnxruntime.InferenceSession(path)
    [rounded], [alone] = (session.run(None, {k: v[n:] for k, v in feed.items()}) for n in (0, 2))
    assert (rounded[2:] == alone).all()
    np.testing.assert_allclose(rounded[1:], exact[1:], atol=0.04)
    np.testing.assert_allclose(rounded[0, 0], exact[0, 0], atol=40)
