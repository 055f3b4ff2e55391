// The ground state of h2.txt: cos(a)|1100> + sin(a)|0011>, with 2a = -0.2256.
OPENQASM 2.0;
include "qelib1.inc";
qreg q[4];
ry(-0.2256) q[2];
cx q[2],q[1];
cx q[2],q[3];
x q[1];
cx q[1],q[0];
