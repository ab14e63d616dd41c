"""The dialects of other programs, written here from the examples."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import skbfactor as skb
from tests.samples import ATOMS, CHAIN_A, LINES, moved, number, position, put, read, write

BLANK = [put(line, 22, " ") for line in CHAIN_A]
TYPES = {"O": "OA", "N": "NA", "S": "SA", "C": "A "}


def fields(line, chain):
    return f"ATOM {line[6:11]} {line[12:16]} {line[17:20]} {chain} {number(line)}"


def marker(name, residue, element=""):
    line = put(moved(CHAIN_A[0], 3), 1, "HETATM")[:66]
    return put(put(line, 13, f"{name:4} {residue} M 900"), 77, f"{element:>2}")


def after_alphas(name, element=""):
    def extra(line):
        return put(put(moved(line, 0.7)[:66], 13, f"{name:4}"), 77, f"{element:>2}")

    return [f"{line}\n{extra(line)}" if line[12:16] == " CA " else line for line in CHAIN_A]


SAME_AS_CHAIN_A = {
    "pdbqt": [
        f"{a[:66]}    {k % 97 / 99 - 0.5:6.3f} {TYPES[a[13]]}" for k, a in enumerate(CHAIN_A)
    ],
    "pqr in columns": [f"{line[:54]} -0.3200 1.8500" for line in CHAIN_A],
    "pqr with spaces": [
        "{} {:.4f} {:.4f} {:.4f} 0.5500 1.7000".format(fields(a, "A"), *position(a))
        for a in CHAIN_A
    ],
    "pqr without chains": [
        "{} {:.3f} {:.3f} {:.3f} 0.5500 1.7000".format(fields(a, ""), *position(a)) for a in CHAIN_A
    ],
    "a value in the segment's columns": [put(a, 73, f"{k:4}") for k, a in enumerate(BLANK)],
    "opm": [*CHAIN_A, marker(" N", "DUM"), marker(" O", "DUM")],
    "rosetta membrane": [*CHAIN_A, marker("CNTR", "MEM"), marker("ORIG", "XXX", "X")],
    "rosetta virtual": after_alphas(" NV"),
    "rosetta centroid": after_alphas(" CEN"),
    "gromacs virtual": after_alphas("MCB1"),
    "lone pairs": after_alphas("LPOA"),
    "element X": after_alphas(" OV", "X"),
    "TER after each residue": [f"TER\n{a}" if a[12:16] == " N  " else a for a in BLANK],
    "one TER between bonded residues": [
        f"TER\n{a}" if (number(a), a[12:16]) == (50, " N  ") else a for a in BLANK
    ],
}


@pytest.mark.parametrize("name", SAME_AS_CHAIN_A)
def test_dialects_give_the_same_chain(tmp_path, name):
    found, clean = (read(tmp_path, lines).structure for lines in (SAME_AS_CHAIN_A[name], CHAIN_A))
    for field in ("coordinates", "atom_element", "atom_slot", "residue_number", "residue_segment"):
        np.testing.assert_array_equal(getattr(found, field), getattr(clean, field))
    assert len(found.chain_names) == 1


def test_a_radius_is_no_b(tmp_path):
    for columns in (" -0.3200 1.{:04}", " -0.32  1.{:02}"):
        lines = [line[:54] + columns.format(k % 90) for k, line in enumerate(CHAIN_A)]
        assert read(tmp_path, lines).b_column.kind == "absent"


def test_a_coloured_line_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(skb.InputError, match="does not start in column 1"):
        read(tmp_path, [*CHAIN_A[:9], f"\x1b[31m{CHAIN_A[9]}\x1b[0m", *CHAIN_A[10:]])


def test_martini_beads_are_a_trace(tmp_path):
    names = {" CA ": " BB ", " CB ": " SC1"}
    beads = [put(a[:66], 13, names[a[12:16]]) for a in CHAIN_A if a[12:16] in names]
    entry = read(tmp_path, [*beads, marker(" W", "  W")])
    assert (len(entry.structure.alpha_carbons), len(entry.structure.coordinates)) == (99, 99)
    assert "coarse" in entry.notes[0]


NUMBERINGS = {
    "vmd": lambda n: f"{n:4x}",
    "openmm": lambda n: f"{n - 10_000 + 0xA000:4X}",
    "hybrid-36": lambda n: np.base_repr(n - 10_000 + int("A000", 36), 36),
    "stars": lambda n: "****",
    "five digits": str,
}


@pytest.mark.parametrize(
    ("style", "first"),
    [*((style, 9990) for style in NUMBERINGS), ("vmd", 10_001), ("openmm", 10_001), ("vmd", 2700)],
)
def test_numbers_past_9999(tmp_path, style, first):
    def written(n):
        return f"{n:4}" if n < 10_000 else NUMBERINGS[style](n)

    lines = [put(line, 23, written(first + number(line) - 1)) for line in CHAIN_A]
    structure = read(tmp_path, lines).structure
    assert (list(structure.residue_number), structure.chain_names) == (
        list(range(first, first + 99)),
        ("A",),
    )


def test_a_chromophore_is_one_residue_of_its_chain(tmp_path):
    def fused(line):
        name = line[12:16].strip() + str(number(line) - 64)
        return put(put(line, 1, "HETATM"), 13, f"{name[:4]:4} XYG A  66")

    backbone = (" N  ", " CA ", " C  ", " O  ")
    lines = [
        fused(line) if number(line) in (65, 66, 67) else line
        for line in CHAIN_A
        if number(line) not in (65, 66, 67) or line[12:16] in backbone
    ]
    X = skb.load_sites(write(tmp_path, lines))
    assert list(X["residue_number"][63:66]) == [64, 66, 68]
    assert not X["structure"][0].residue_segment.any()


@pytest.mark.parametrize("angles", [(90, 90, 90), (60, 60, 90)], ids=["cube", "dodecahedron"])
@pytest.mark.parametrize("unit", ["atom", "molecule"])
def test_a_wrapped_frame_is_made_whole(tmp_path, protease, angles, unit):
    cell = "CRYST1   80.000   80.000   80.000{:7.2f}{:7.2f}{:7.2f} P 1           1".format(*angles)
    edges = 80 * (
        np.eye(3) if angles[0] == 90 else np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])
    )
    lines = [line for line in LINES if line.startswith(("ATOM", "HETATM"))]
    if unit == "atom":
        cells = np.floor(
            (protease.coordinates - protease.coordinates.mean(0)) @ np.linalg.inv(edges)
        )
    else:
        cells = np.array([{"A": (0, 0, 0), "B": (0, 1, -1), " ": (1, 0, 0)}[a[21]] for a in lines])
    entry = read(tmp_path, [cell, *map(moved, lines, -cells @ edges, strict=True)])
    found, expected = (pdist(s.coordinates[::7]) for s in (entry.structure, protease))
    np.testing.assert_allclose(found, expected, atol=0.01)
    assert "made whole" in entry.notes[0]
    assert not read(tmp_path, [cell, *lines]).notes


def strand(names, chain, shift):
    """Write a made-up nucleic acid with the bonds of a real one."""
    atoms = {" P  ": (0, 0, 0), " O4'": (2, 2, 0), " C3'": (3, 1, 1), " O3'": (4.4, 0, 0)}
    lines = []
    for k, name in enumerate(names):
        for atom, point in atoms.items():
            line = put(ATOMS[4 * k][:66], 1, "ATOM  " if len(name) < 3 else "HETATM")
            line = put(line, 13, f"{atom} {name:>3} {chain}{k + 1:4}")
            lines.append(moved(line, np.add(point, (6 * k, shift, 0)) - position(line)))
    return [*lines, "TER"]


def test_modified_nucleotides_belong_to_their_strand(tmp_path):
    lines = [*CHAIN_A, *strand(["DA", "ZZ9", "DG"], "C", 70), *strand(["ZZ9"], "C", 90)]
    X = skb.load_sites(write(tmp_path, lines), atoms="all")
    assert list(X["kind"][len(CHAIN_A) :]) == ["nucleic"] * 12 + ["ligand"] * 4
    assert len(skb.load_sites(write(tmp_path, lines), atoms="heavy")) == len(CHAIN_A)


def test_pure_nucleic_acids(tmp_path):
    path = write(tmp_path, [*strand("ACGU", " ", 0), *strand(["ZZ9"] * 4, " ", 20)])
    X = skb.load_sites(path, atoms="all")
    assert (set(X["kind"]), X["chain"].nunique(), len(X)) == ({"nucleic"}, 2, 32)
    with pytest.raises(skb.InputError, match=r"sample\.pdb: .*atoms=\"all\""):
        skb.load_sites(path)
