"""Image files, folders of them and .npz stacks, as grey pixels of one size."""

import unicodedata
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushmeter_core.errors import FormatError, InputError

try:
    from PIL import Image, ImageOps
except ImportError:
    raise SystemExit("Error: reading images needs Pillow: run `make examples`") from None

WHITE = 255

Pixels = NDArray[np.uint8]
Size = tuple[int, int]  # width and height


class Faces(NamedTuple):
    images: Pixels
    names: list[str]

    def at(self, places: list[int]) -> "Faces":
        return Faces(self.images[places], [self.names[place] for place in places])

    def places_by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            found.setdefault(name, []).append(place)
        return found


def read_faces(source: Path, size: Size, warn: Callable[[str], None]) -> Faces:
    """An image is named after its subfolder, or else its file, or by a stack's `subject`."""
    if source.is_dir():
        files = _image_files(source, warn)
        images = [_read_image(path, size) for path in files]
        names = [p.stem if p.parent == source else p.relative_to(source).parts[0] for p in files]
    elif _is_stack(source):
        stack, subjects = _read_stack(source)
        if subjects is None or subjects.shape != (len(stack),):
            raise FormatError(f"{source} needs an array `subject`, with a name for each image")
        images = [fitted(Image.fromarray(each), size) for each in stack]
        names = [x.decode(errors="replace") if type(x) is bytes else x for x in subjects.tolist()]
    else:
        images, names = [_read_image(source, size)], [source.stem]
    return Faces(np.stack(images), [unicodedata.normalize("NFC", str(name)) for name in names])


def read_face(path: Path, size: Size, index: int | None) -> Pixels:
    if not _is_stack(path):
        if index is not None:
            raise InputError(f"{path} is not an .npz stack: leave out --index")
        return _read_image(path, size)
    stack, _ = _read_stack(path)
    if (index is None and len(stack) > 1) or (index or 0) >= len(stack):
        raise InputError(f"{path} has the images 0 to {len(stack) - 1}: choose one with --index")
    return fitted(Image.fromarray(stack[index or 0]), size)


def fitted(image: Image.Image, size: Size) -> Pixels:
    """Upright, grey, cropped about its centre to the shape of `size`, and scaled to it."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these, and not scale them
        image = Image.fromarray(_eight_bits(np.asarray(image), 0xFFFF))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(ImageOps.fit(image.convert("L"), size, Image.Resampling.LANCZOS))


def _image_files(folder: Path, warn: Callable[[str], None]) -> list[Path]:
    readable = {end for end, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    files = []
    for path in sorted({*folder.glob("*"), *folder.glob("*/**/*")}):  # a subfolder may be a link
        if path.is_dir() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        if path.suffix.lower() in readable:
            files.append(path)
        else:
            warn(f"Left out {path}: Pillow reads no images of that ending.")
    if not files:
        raise InputError(f"{folder} has no images: give it a subfolder of them for each person")
    return files


def _read_image(path: Path, size: Size) -> Pixels:
    try:
        with Image.open(path) as image:
            return fitted(image, size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise FormatError(f"{path} cannot be read ({error}): save it as PNG or JPEG") from None


def _is_stack(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _read_stack(path: Path) -> tuple[Pixels, NDArray[Any] | None]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            images, subjects = arrays["images"], arrays.get("subject")
        if not images.size or images.ndim < 3 or images.shape[3:] not in ((), (3,), (4,)):
            raise ValueError(f"its images have the shape {images.shape}")
        return _eight_bits(images, 0xFFFF if images.dtype == np.uint16 else WHITE), subjects
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(
            f"{path} cannot be read ({error.args[0] if error.args else 'it is cut short'}): save "
            "an array `images` of count x height x width, or that x 3, with numpy.savez"
        ) from None


def _eight_bits(values: NDArray[Any], white: int) -> Pixels:
    """Integers run to `white`, and fractions to 1."""
    top = 1 if values.dtype.kind in "fb" else white
    if values.dtype.kind not in "fbiu" or not (values.min() >= 0 and values.max() <= top):
        raise ValueError(f"its pixels, of type {values.dtype}, are not all from 0 to {top}")
    if top > WHITE and values.max() <= WHITE:
        raise ValueError("its pixels are wider than 8 bits, but none is above 255")
    scaled: Pixels = np.rint(values * (WHITE / top)).astype(np.uint8)
    return scaled
