OPENQASM 2.0;
include "qelib1.inc";
qreg q[2];
cz q[0],q[1];
