// One evaluation: from LAMMPS's lists to the engine, and its results back.
#include "pair_mlip.h"

#include "atom.h"
#include "comm.h"
#include "error.h"
#include "fix.h"
#include "force.h"
#include "memory.h"
#include "modify.h"
#include "update.h"

#include <algorithm>
#include <cmath>

using namespace LAMMPS_NS;
using namespace mlip_lammps;

// A bit of eflag, with which LAMMPS has marked Monte Carlo trials since 2026.
constexpr int energy_only = 4;
// fix gcmc rejects what is not below 1e50, and to fix atom/swap it is just very unlikely.
constexpr double forbidden_energy = 1e100;

// Floats are good enough for dynamics. Minimisers, and the commands that take finite differences,
// need the digits that floats lack. The latter are either no run at all, such as dynamical_matrix,
// or a fix or compute within one.
void PairMlip::choose_precision()
{
    const bool is_dynamics = update->whichflag == 1 &&
                             modify->get_fix_by_style("^numdiff").empty() &&
                             modify->get_compute_by_style("^born/matrix").empty();
    const std::string wanted = is_dynamics ? "mixed" : "double";
    if (wanted == committee[0].describe().precision)
        return;
    mlip_error err{};
    check_on_all_ranks(committee[0].start(wanted, err), err);
    if (comm->me == 0)
        utils::logmesg(lmp, "mlip: " + committee[0].summary() + "\n");
}

// LAMMPS of 2025 clears one number too many, which overruns an array that is exactly full.
void PairMlip::reserve_centroid_rows(int vflag)
{
    if (!(vflag & VIRIAL_CENTROID) || atom->nmax < maxcvatom)
        return;
    maxcvatom = atom->nmax + 1;
    memory->destroy(cvatom);
    memory->create(cvatom, comm->nthreads * maxcvatom, 9, "pair:cvatom");
}

bool PairMlip::is_in_trial() const
{
    for (Fix *fix : modify->get_fix_list()) {
        int dimension = 0;
        const auto *is_active = static_cast<const int *>(fix->extract("mc_active", dimension));
        if (is_active && dimension == 0 && *is_active)
            return true;
        // fix widom has no such flag, and moves this step on when its trials are over.
        if (fix->next_reneighbor == update->ntimestep && std::string(fix->style) == "widom")
            return true;
    }
    return false;
}

mlip_system PairMlip::describe_system() const
{
    mlip_system system{};
    system.n_atoms = atom->nlocal;
    system.n_ghosts = atom->nghost;
    system.n_frames = 1;
    system.halo = halo.calls();
    return system;
}

// Returns false for a trial that has to be rejected. Any other failure ends the run.
bool PairMlip::accept(mlip_status status, const mlip_error &err)
{
    if (status == MLIP_OK ||
        ((status == MLIP_ERROR_OVERLAP || status == MLIP_ERROR_NOT_FINITE) && is_in_trial()))
        return status == MLIP_OK;

    std::string atoms;
    for (const int32_t index : err.atom)
        if (index >= 0 && atom->tag_enable)
            atoms += (atoms.empty() ? "; atom id " : " and ") + std::to_string(atom->tag[index]);
    // Other ranks may know nothing of this, so it has to abort them.
    error->one(FLERR, "pair_style mlip, step " + std::to_string(update->ntimestep) + ": " +
                          err.message + atoms);
}

bool PairMlip::evaluate(Potential &potential, const mlip_result &result, double *grades)
{
    const int n_all = atom->nlocal + atom->nghost;
    mlip_system system = describe_system();
    system.position = n_all ? atom->x[0] : nullptr;
    system.element = potential.find_elements(n_all, atom->type, atom->mask);
    system.first_pair = first_pair.data();
    system.sender = sender.data();
    mlip_error err;
    return accept(potential.evaluate(system, pairs_version, result,
                                     {grades, halo.images(), false, nullptr}, err),
                  err);
}

bool PairMlip::find_forces(mlip_result result, double *grades, double factor)
{
    check_swapped_types();
    atom_force.resize(3 * (size_t{1} + atom->nlocal + atom->nghost));
    result.force = result.virial ? atom_force.data() : nullptr;
    if (!evaluate(committee[0], result, grades))
        return false;
    for (size_t i = 0; result.force && i < static_cast<size_t>(atom->nlocal); i++)
        for (int x = 0; x < 3; x++)
            atom->f[i][x] += factor * atom_force[3 * i + x];
    return true;
}

// The factor takes the model's eV to LAMMPS's unit, with any scale.
void PairMlip::tally(double factor, double energy, const double sums[6])
{
    static const int centroid_order[9] = {0, 4, 8, 1, 2, 5, 3, 6, 7}; // xx yy zz xy xz yz yx zx zy
    const auto add = [factor](double *to, const double *from, size_t count) {
        for (size_t k = 0; k < count; k++)
            to[k] += factor * from[k];
    };
    for (size_t i = 0; i < static_cast<size_t>(atom->nlocal); i++) {
        if (eflag_atom)
            eatom[i] += factor * atom_energy[i];
        if (vflag_atom)
            add(vatom[i], &atom_virial[6 * i], 6);
        if (cvflag_atom)
            for (int k = 0; k < 9; k++)
                cvatom[i][k] += factor * centroid_virial[9 * i + centroid_order[k]];
    }
    if (eflag_global)
        eng_vdwl += factor * energy;
    if (vflag_global)
        add(virial, sums, 6);
}

// The RMS distance of the models' forces from their mean. The sums are of differences from the
// first model's, so that no digits are lost when they agree.
void PairMlip::find_deviation()
{
    const size_t n_atoms = atom->nlocal;
    std::vector<double> force(atom_force.size()), sum(3 * n_atoms);
    deviation.assign(n_atoms + 1, 0);
    mlip_result result{};
    result.force = force.data();
    for (size_t k = 1; k < committee.size(); k++) {
        evaluate(committee[k], result, nullptr);
        for (size_t i = 0; i < 3 * n_atoms; i++) {
            sum[i] += force[i] - atom_force[i];
            deviation[i / 3] += std::pow(force[i] - atom_force[i], 2);
        }
    }
    const auto count = static_cast<double>(committee.size());
    for (size_t i = 0; i < 3 * n_atoms; i++)
        deviation[i / 3] -= sum[i] * sum[i] / count;
    for (double &squares : deviation)
        squares = energy_unit * std::sqrt(std::max(squares, 0.0) / count);
}

void PairMlip::log_memory()
{
    double own = memory_usage() / (1 << 20), max = 0;
    MPI_Reduce(&own, &max, 1, MPI_DOUBLE, MPI_MAX, 0, world);
    if (comm->me == 0)
        utils::logmesg(lmp, "mlip: memory of at most {:.1f} MiB on a rank\n", max);
}

void PairMlip::compute(int eflag, int vflag)
{
    reserve_centroid_rows(vflag);
    ev_init(eflag, vflag);
    if (chooses_precision)
        choose_precision();
    if (!has_started)
        check_run();
    update_pairs();
    // A spare row keeps each array real on a rank with no atoms, which must make the same calls.
    const size_t rows = atom->nlocal + 1;
    const auto room = [](std::vector<double> &array, bool is_wanted, size_t size) {
        array.resize(is_wanted ? size : 0);
        return is_wanted ? array.data() : nullptr;
    };
    const bool finds_forces = !(eflag & energy_only) || vflag || wants_deviation;
    double energy = 0, sums[6] = {0};
    mlip_result result{};
    result.energy = &energy;
    result.virial = finds_forces ? sums : nullptr;
    result.atom_energy = room(atom_energy, eflag_atom, rows);
    result.atom_virial = room(atom_virial, vflag_atom, 6 * rows);
    result.centroid_virial = room(centroid_virial, cvflag_atom, 9 * rows);
    const double factor = energy_unit * common_scale();
    const bool looks = is_watch_due();
    if (find_forces(result, room(grade, looks || wants_grade, rows), factor)) {
        committee[0].subtract_zeros(atom->nlocal, atom->type, result);
        tally(factor, energy, sums);
    } else {
        eng_vdwl = forbidden_energy;
    }
    if (looks)
        watch();

    deviation.clear();
    if (wants_deviation)
        find_deviation();
    if (!has_started)
        log_memory();
    has_started = true;
}
