"""Train, predict, check, and verify the proof, on the command line. The files are left in build/demo."""

import subprocess
import sys
from pathlib import Path

COMMANDS = [
    "train iris.csv --label species --cv -o iris.model",
    "predict iris.model iris.csv -o predictions.csv",
    "check iris.csv --label species --proof proof.json",
    "verify proof.json iris.csv",
]

folder = Path("build/demo")
folder.mkdir(parents=True, exist_ok=True)
subprocess.run([sys.executable, Path(__file__).resolve().with_name("iris_table.py")], cwd=folder, check=True)
for command in COMMANDS:
    print(f"\n$ hullgap {command}", flush=True)
    subprocess.run([sys.executable, "-m", "hullgap", *command.split()], cwd=folder, check=True)
