// The model's pairs. It has to see every neighbour, while LAMMPS's list leaves out those that
// special_bonds and neigh_modify exclude take from the other styles.
#include "pair_mlip.h"

#include "atom.h"
#include "comm.h"
#include "group.h"
#include "math_extra.h"
#include "neigh_list.h"
#include "neighbor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

using namespace LAMMPS_NS;
using namespace mlip_lammps;

// Whether neigh_modify excludes any pair, but those of atoms that Monte Carlo tries to delete.
bool PairMlip::has_exclusions() const
{
    for (int k = 0; k < neighbor->nex_group; k++) {
        const char *name = group->names[neighbor->ex1_group[k]];
        if (!name || !std::strstr(name, "exclusion_group:"))
            return true;
    }
    return neighbor->nex_type || neighbor->nex_mol;
}

// Of this rank's atoms, and as they are now: fixes make bonds during a run.
static bool lacks_bonded_pairs(const LAMMPS &lammps)
{
    const Atom &atom = *lammps.atom;
    const int *is_kept = lammps.neighbor->special_flag; // for 1-2, 1-3 and 1-4 pairs
    if (atom.molecular == Atom::ATOMIC || (is_kept[1] && is_kept[2] && is_kept[3]))
        return false;
    return atom.molecular == Atom::TEMPLATE ||
           std::any_of(atom.nspecial, atom.nspecial + atom.nlocal,
                       [](const int *count) { return count[0] || count[1] || count[2]; });
}

// The centroid virial needs each ghost to have a row of its own.
void PairMlip::update_pairs()
{
    const bool is_new = neighbor->ago <= 0 || lists_built != neighbor->ncalls;
    if (!is_new && halo.folds() == !cvflag_atom)
        return;
    pairs_version++;
    halo.survey(!cvflag_atom);
    if (!is_new)
        return;
    lists_built = neighbor->ncalls;
    take_new_list();
    check_groups();
}

void PairMlip::take_new_list()
{
    first_pair.assign(atom->nlocal + 1, 0);
    if (has_exclusions() || lacks_bonded_pairs(*lmp))
        search_pairs(cutoff() + neighbor->skin);
    else
        copy_list();
}

// Under hybrid, the list leaves out the atoms of NULL types.
void PairMlip::copy_list()
{
    for (int k = 0; k < list->inum; k++)
        first_pair[list->ilist[k] + 1] = list->numneigh[list->ilist[k]];
    std::partial_sum(first_pair.begin(), first_pair.end(), first_pair.begin());
    sender.resize(first_pair.back());
    for (int k = 0; k < list->inum; k++) {
        const int i = list->ilist[k];
        std::transform(list->firstneigh[i], list->firstneigh[i] + list->numneigh[i],
                       sender.begin() + first_pair[i], [](int j) { return j & NEIGHMASK; });
    }
}

// Atoms and ghosts are sorted by their cubes of side `reach`, so the 27 cubes around an atom are
// nine runs, and empty space costs nothing. mlip_batch would not do: it refuses atoms that overlap,
// as they may in a Monte Carlo trial.
void PairMlip::search_pairs(double reach)
{
    using Cube = std::array<double, 3>;
    const auto cube_of = [&](int i) {
        const double *x = atom->x[i];
        return Cube{std::floor(x[0] / reach), std::floor(x[1] / reach), std::floor(x[2] / reach)};
    };
    std::vector<std::pair<Cube, int>> sorted;
    for (int j = 0; j < atom->nlocal + atom->nghost; j++)
        if (committee[0].is_mapped(atom->type[j]))
            sorted.emplace_back(cube_of(j), j);
    std::sort(sorted.begin(), sorted.end());

    sender.clear();
    for (int i = 0; i < atom->nlocal; i++) {
        const Cube own = cube_of(i);
        const int n_runs = committee[0].is_mapped(atom->type[i]) ? 9 : 0;
        for (int run = 0; run < n_runs; run++) {
            const int dx = run / 3 - 1, dy = run % 3 - 1;
            const Cube first{own[0] + dx, own[1] + dy, own[2] - 1};
            const Cube last{own[0] + dx, own[1] + dy, own[2] + 1};
            for (auto at = std::lower_bound(sorted.begin(), sorted.end(), std::pair{first, 0});
                 at != sorted.end() && at->first <= last; ++at)
                if (at->second != i &&
                    MathExtra::distsq3(atom->x[i], atom->x[at->second]) <= reach * reach)
                    sender.push_back(at->second);
        }
        first_pair[i + 1] = static_cast<int64_t>(sender.size());
    }
}
