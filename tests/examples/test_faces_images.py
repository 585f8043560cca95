"""Images as cameras and programs save them."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from examples.faces.images import read_face, read_faces
from examples.faces.synthetic import synthetic_faces
from hushmeter_core.errors import FormatError, InputError

SIZE = (12, 16)
(FACE,) = synthetic_faces(1, 1, SIZE, seed=0).images
GREY = Image.fromarray(FACE)


def sideways(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    GREY.transpose(Image.Transpose.ROTATE_90).convert("RGB").save(path, exif=exif, quality=100)


SAVERS = {
    "grey.pgm": GREY.save,
    "palette.gif": GREY.save,
    "colour.BMP": GREY.convert("RGB").save,
    "opaque.png": GREY.convert("RGBA").save,
    "print.tif": GREY.convert("CMYK").save,
    "sideways.jpg": sideways,
    "sideways.tif": lambda path: GREY.rotate(180).save(path, tiffinfo={274: 3}),
    "deep.png": Image.fromarray(FACE.astype(np.uint16) * 257).save,
    "deep.pgm": Image.fromarray(FACE.astype(np.uint16) * 257).save,
    "float.tif": Image.fromarray(FACE.astype(np.float32) / 255).save,
    "float.npz": lambda path: np.savez(path, images=FACE[None] / 255),
    "wide.npz": lambda path: np.savez(path, images=FACE[None].astype(np.int64)),
    "colour.npz": lambda path: np.savez(path, images=np.stack([FACE[None]] * 3, axis=3)),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_face_is_the_same_however_it_was_saved(tmp_path, name):
    SAVERS[name](tmp_path / name)
    error = np.abs(read_face(tmp_path / name, SIZE, None).astype(int) - FACE).max()
    assert error <= 2 * name.endswith("jpg")


def test_a_large_image_is_cropped_and_not_squeezed_and_what_is_transparent_is_white(tmp_path):
    wide = np.pad(FACE.repeat(8, axis=0).repeat(8, axis=1), ((0, 0), (90, 90)), "edge")
    Image.fromarray(wide).save(path := tmp_path / "face.png")
    assert np.abs(read_face(path, SIZE, None).astype(int) - FACE).mean() < 3
    Image.new("RGBA", SIZE).save(path)
    assert (read_face(path, SIZE, None) == 255).all()


def test_a_folder_names_its_people_and_says_what_it_leaves_out(tmp_path):
    for name in ("Zoe\u0308/2013/1.png", "bob.png", "bob/a.JPG", "bob/._a.jpg", ".trash/x.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        GREY.save(tmp_path / name)
    (tmp_path / "bob/b.txt").touch()
    warnings = []
    assert read_faces(tmp_path, SIZE, warnings.append).names == ["Zoë", "bob", "bob"]
    assert len(warnings) == 1 and "b.txt" in warnings[0]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no images"):
        read_faces(tmp_path / "empty", SIZE, print)


@pytest.mark.parametrize(
    "arrays, cause",
    [
        ({"images": FACE[None] * 1.0}, "not all from 0 to 1"),
        ({"images": FACE[None] * np.nan}, "not all from 0 to 1"),
        ({"images": FACE[None].astype(int) - 300}, "not all from 0 to 255"),
        ({"images": FACE[None].astype(np.uint16)}, "none is above 255"),
        ({"images": FACE}, "shape"),
        ({"images": np.array([[[None]]])}, "pickle"),
        ({"faces": FACE[None]}, "array `images`"),
        ({"images": FACE[None], "subject": [1, 2]}, "a name for each"),
    ],
)
def test_a_doubtful_stack_is_refused(tmp_path, arrays, cause):
    np.savez(path := tmp_path / "faces.npz", **arrays)
    with pytest.raises(FormatError, match=cause):
        read_faces(path, SIZE, print)


@pytest.mark.parametrize("name", ["opaque.png", "sideways.jpg", "wide.npz"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    for data in (path.read_bytes()[:-60], b""):
        path.write_bytes(data)
        with pytest.raises(FormatError, match="cannot be read"):
            read_face(path, SIZE, None)
