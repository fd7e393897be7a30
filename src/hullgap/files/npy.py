"""NumPy arrays inside archives, read without trusting what their headers claim."""

import io
import math
import tokenize
import warnings
import zipfile

import numpy as np

from hullgap.arrays import Array
from hullgap.errors import InputError
from hullgap.files.streams import damage_reported


def read_array(archive: zipfile.ZipFile, member: str, name: str) -> Array:
    with damage_reported(name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy's remarks on a header's spelling
        stream = io.BytesIO(archive.read(member))
        is_old = np.lib.format.read_magic(stream) == (1, 0)
        try:
            shape, _, dtype = (np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0)(
                stream
            )
        except (SyntaxError, TypeError, tokenize.TokenError) as error:
            raise ValueError(error) from None
        if dtype.hasobject:
            raise InputError(f"{name}: {member} holds Python objects, which could run code. Save numbers or text.")
        if dtype.itemsize == 0 or math.prod(shape) * dtype.itemsize != len(stream.getbuffer()) - stream.tell():
            raise ValueError(f"{member} does not have the size that it states")
        stream.seek(0)
        return np.asarray(np.lib.format.read_array(stream, allow_pickle=False))
