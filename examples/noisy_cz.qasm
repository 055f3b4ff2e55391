// A CZ gate with a coherent error: a stray ZZ rotation and a small X rotation of qubit 1.
OPENQASM 2.0;
include "qelib1.inc";
qreg q[2];
cz q[0],q[1];
rzz(0.12) q[0],q[1];
rx(0.06) q[1];
