"""Image classification."""

from rclab_hw.data.images import ImageDataset


def sample_digits() -> ImageDataset:
    """Return scikit-learn's 1,797 handwritten digits (Alpaydin and Kaynak), with no download."""
    from sklearn.datasets import load_digits  # Takes a second to import.

    digits = load_digits()
    return ImageDataset.from_arrays(digits.images, digits.target)
