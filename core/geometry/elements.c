#include "mlip/ranges.h"

#include "mlip/ranges.h"

#include <string.h>

/* The cohesive energies are the measured ones at 0 K in Kittel, Introduction to Solid State
 * Physics, and half the bond for hydrogen. Those of He, Pm, At, Fr, Pa and all beyond Cm are
 * estimates. */
static const struct {
    char symbol[3];
    double covalent_radius, cohesive_energy;
} elements[MLIP_MAX_ATOMIC_NUMBER] = {
    {"H", 0.31, 2.24},  {"He", 0.28, 0.001}, {"Li", 1.28, 1.63}, {"Be", 0.96, 3.32},
    {"B", 0.84, 5.81},  {"C", 0.76, 7.37},   {"N", 0.71, 4.92},  {"O", 0.66, 2.60},
    {"F", 0.57, 0.84},  {"Ne", 0.58, 0.02},  {"Na", 1.66, 1.11}, {"Mg", 1.41, 1.51},
    {"Al", 1.21, 3.39}, {"Si", 1.11, 4.63},  {"P", 1.07, 3.43},  {"S", 1.05, 2.85},
    {"Cl", 1.02, 1.40}, {"Ar", 1.06, 0.08},  {"K", 2.03, 0.93},  {"Ca", 1.76, 1.84},
    {"Sc", 1.70, 3.90}, {"Ti", 1.60, 4.85},  {"V", 1.53, 5.31},  {"Cr", 1.39, 4.10},
    {"Mn", 1.39, 2.92}, {"Fe", 1.32, 4.28},  {"Co", 1.26, 4.39}, {"Ni", 1.24, 4.44},
    {"Cu", 1.32, 3.49}, {"Zn", 1.22, 1.35},  {"Ga", 1.22, 2.81}, {"Ge", 1.20, 3.85},
    {"As", 1.19, 2.96}, {"Se", 1.20, 2.46},  {"Br", 1.20, 1.22}, {"Kr", 1.16, 0.12},
    {"Rb", 2.20, 0.85}, {"Sr", 1.95, 1.72},  {"Y", 1.90, 4.37},  {"Zr", 1.75, 6.25},
    {"Nb", 1.64, 7.57}, {"Mo", 1.54, 6.82},  {"Tc", 1.47, 6.85}, {"Ru", 1.46, 6.74},
    {"Rh", 1.42, 5.75}, {"Pd", 1.39, 3.89},  {"Ag", 1.45, 2.95}, {"Cd", 1.44, 1.16},
    {"In", 1.42, 2.52}, {"Sn", 1.39, 3.14},  {"Sb", 1.39, 2.75}, {"Te", 1.38, 2.19},
    {"I", 1.39, 1.11},  {"Xe", 1.40, 0.16},  {"Cs", 2.44, 0.80}, {"Ba", 2.15, 1.90},
    {"La", 2.07, 4.47}, {"Ce", 2.04, 4.32},  {"Pr", 2.03, 3.70}, {"Nd", 2.01, 3.40},
    {"Pm", 1.99, 3.30}, {"Sm", 1.98, 2.14},  {"Eu", 1.98, 1.86}, {"Gd", 1.96, 4.14},
    {"Tb", 1.94, 4.05}, {"Dy", 1.92, 3.04},  {"Ho", 1.92, 3.14}, {"Er", 1.89, 3.29},
    {"Tm", 1.90, 2.42}, {"Yb", 1.87, 1.60},  {"Lu", 1.87, 4.43}, {"Hf", 1.75, 6.44},
    {"Ta", 1.70, 8.10}, {"W", 1.62, 8.90},   {"Re", 1.51, 8.03}, {"Os", 1.44, 8.17},
    {"Ir", 1.41, 6.94}, {"Pt", 1.36, 5.84},  {"Au", 1.36, 3.81}, {"Hg", 1.32, 0.67},
    {"Tl", 1.45, 1.88}, {"Pb", 1.46, 2.03},  {"Bi", 1.48, 2.18}, {"Po", 1.40, 1.50},
    {"At", 1.50, 1.00}, {"Rn", 1.50, 0.20},  {"Fr", 2.60, 0.75}, {"Ra", 2.21, 1.66},
    {"Ac", 2.15, 4.25}, {"Th", 2.06, 6.20},  {"Pa", 2.00, 6.00}, {"U", 1.96, 5.55},
    {"Np", 1.90, 4.73}, {"Pu", 1.87, 3.60},  {"Am", 1.80, 2.73}, {"Cm", 1.69, 3.99},
    {"Bk", 2.00, 3.00}, {"Cf", 2.00, 3.00},  {"Es", 2.00, 3.00}, {"Fm", 2.00, 3.00},
    {"Md", 2.00, 3.00}, {"No", 2.00, 3.00},  {"Lr", 2.00, 3.00}, {"Rf", 2.00, 3.00},
    {"Db", 2.00, 3.00}, {"Sg", 2.00, 3.00},  {"Bh", 2.00, 3.00}, {"Hs", 2.00, 3.00},
    {"Mt", 2.00, 3.00}, {"Ds", 2.00, 3.00},  {"Rg", 2.00, 3.00}, {"Cn", 2.00, 3.00},
    {"Nh", 2.00, 3.00}, {"Fl", 2.00, 3.00},  {"Mc", 2.00, 3.00}, {"Lv", 2.00, 3.00},
    {"Ts", 2.00, 3.00}, {"Og", 2.00, 3.00}};

int mlip_atomic_number(const char *symbol)
{
    for (int i = 0; i < MLIP_MAX_ATOMIC_NUMBER; i++)
        if (symbol[0] == elements[i].symbol[0] && strcmp(symbol, elements[i].symbol) == 0)
            return i + 1;
    return 0;
}

const char *mlip_element_symbol(int atomic_number)
{
    if (atomic_number < 1 || atomic_number > MLIP_MAX_ATOMIC_NUMBER)
        return NULL;
    return elements[atomic_number - 1].symbol;
}

double mlip_covalent_radius(int atomic_number)
{
    return elements[atomic_number - 1].covalent_radius;
}

double mlip_cohesive_energy(int atomic_number)
{
    return elements[atomic_number - 1].cohesive_energy;
}
