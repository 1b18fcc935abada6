// The pair style's commands, and what other parts of LAMMPS ask of it.
#include "pair_mlip.h"

#include "atom.h"
#include "atom_masks.h"
#include "comm.h"
#include "error.h"
#include "force.h"
#include "memory.h"
#include "neighbor.h"
#include "update.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

using namespace LAMMPS_NS;
using namespace mlip_lammps;

static bool is_keyword(const std::string &word)
{
    return word == "device" || word == "precision" || word == "threads" ||
           word == "reference_energies" || word == "extrapolation";
}

PairMlip::PairMlip(LAMMPS *lammps) : Pair(lammps), halo(lammps, this)
{
    single_enable = 0; // there are no pair energies; this also has fix gcmc use the full energy
    restartinfo = 0;
    one_coeff = 1;
    manybody_flag = 1;
    // We collect the ghosts' forces ourselves, which suits newton on and off alike. So the virial
    // has to come from the edges, not from positions times forces.
    no_virial_fdotr_compute = 1;
    centroidstressflag = CENTROID_AVAIL;
    // Under -sf kk, LAMMPS would otherwise copy every array of the atoms both ways at each step.
    datamask_read = X_MASK | F_MASK | TYPE_MASK | MASK_MASK | TAG_MASK | SPECIAL_MASK |
                    ENERGY_MASK | VIRIAL_MASK;
    datamask_modify = F_MASK | ENERGY_MASK | VIRIAL_MASK;
}

PairMlip::~PairMlip()
{
    forget_models();
}

void PairMlip::forget_models()
{
    committee.clear();
    has_types = false;
    if (allocated) {
        memory->destroy(setflag);
        memory->destroy(cutsq);
        memory->destroy(scale);
    }
    allocated = 0;
}

int PairMlip::rank_on_node()
{
    int rank = 0;
#ifndef MPI_STUBS
    MPI_Comm node;
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
#endif
    return rank;
}

std::string PairMlip::default_device() const
{
    return "";
}

Settings PairMlip::read_settings(int count, char **words)
{
    // As in LAMMPS itself, a rank has one thread unless it is given more.
    const char *threads = std::getenv("OMP_NUM_THREADS");
    Settings chosen;
    chosen.device = default_device();
    chosen.threads = comm->nthreads > 1 || !threads ? comm->nthreads : 0;
    chosen.node_rank = rank_on_node();
    for (int i = 0; i < count; i += 2) {
        const std::string keyword = words[i];
        if (!is_keyword(keyword))
            error->all(FLERR, "pair_style mlip: unknown keyword '" + keyword +
                                  "'; after the model files come device, precision, threads, "
                                  "reference_energies or extrapolation");
        if (i + 1 == count)
            error->all(FLERR, "pair_style mlip: " + keyword + " needs a value");
        if (keyword == "threads")
            chosen.threads = utils::inumeric(FLERR, words[i + 1], false, lmp);
        else if (keyword == "reference_energies")
            chosen.has_reference_energies = utils::logical(FLERR, words[i + 1], false, lmp);
        else if (keyword == "extrapolation")
            chosen.extrapolation = words[i + 1];
        else
            (keyword == "device" ? chosen.device : chosen.precision) = words[i + 1];
    }
    return chosen;
}

// A file may be unreadable, or a device absent, on some ranks only.
void PairMlip::check_on_all_ranks(mlip_status status, mlip_error &err)
{
    int own = status == MLIP_OK ? comm->nprocs : comm->me, first_failed = 0;
    MPI_Allreduce(&own, &first_failed, 1, MPI_INT, MPI_MIN, world);
    if (first_failed == comm->nprocs)
        return;
    MPI_Bcast(err.message, sizeof err.message, MPI_CHAR, first_failed, world);
    forget_models();
    error->all(FLERR, std::string("pair_style mlip: ") + err.message);
}

void PairMlip::read_units()
{
    const std::string units = update->unit_style;
    if (units != "metal" && units != "real")
        error->all(FLERR, "pair_style mlip needs units metal or real, not " + units);
    energy_unit =
        units == "real" ? utils::get_conversion_factor(utils::ENERGY, utils::METAL2REAL) : 1;
}

// LAMMPS calls this again on the same object when the command is repeated.
void PairMlip::settings(int count, char **words)
{
    // After the first, a word without a dot or a slash is a keyword, unless there is such a file.
    int n_files = 0;
    while (n_files < count && !is_keyword(words[n_files]) &&
           (n_files == 0 || std::strpbrk(words[n_files], "./") ||
            !utils::get_potential_file_path(words[n_files]).empty()))
        n_files++;
    if (n_files == 0)
        error->all(FLERR, "pair_style mlip: the model file is missing");
    read_units();
    const Settings chosen = read_settings(count - n_files, words + n_files);
    chooses_precision = chosen.precision.empty();

    forget_models();
    comm_forward = 0;
    for (int k = 0; k < n_files; k++) {
        std::string path = utils::get_potential_file_path(words[k]);
        path = path.empty() ? words[k] : path;
        mlip_error err{};
        committee.emplace_back();
        check_on_all_ranks(committee.back().load(path, chosen, err), err);
        // The first model may yet change from floats to doubles.
        const size_t growth = chooses_precision && k == 0 ? 2 : 1;
        comm_forward =
            std::max(comm_forward, doubles_for(growth * committee.back().describe().halo_bytes));
        if (comm->me == 0)
            utils::logmesg(lmp, "mlip: " + committee.back().summary() + "\n");
    }
    // Hybrid copies these now, and nothing checks a message against them later.
    comm_reverse = comm_forward;
    comm_reverse_off = comm_forward;
    start_watch(chosen.extrapolation);
}

void PairMlip::coeff(int count, char **words)
{
    const int n_types = atom->ntypes;
    if (committee.empty())
        error->all(FLERR, "pair_coeff: pair_style mlip has no model");
    if (count != 2 + n_types)
        error->all(FLERR,
                   "pair_coeff for mlip takes * * and then an element, or NULL, for each of the " +
                       std::to_string(n_types) + " atom types");
    has_types = false;
    for (Potential &potential : committee) {
        const std::string complaint = potential.map_types({words + 2, words + count});
        if (!complaint.empty())
            error->all(FLERR, "pair_coeff: " + complaint);
    }
    has_types = true;

    if (!allocated) {
        memory->create(setflag, n_types + 1, n_types + 1, "pair:setflag");
        memory->create(cutsq, n_types + 1, n_types + 1, "pair:cutsq");
        memory->create(scale, n_types + 1, n_types + 1, "pair:scale");
        allocated = 1;
    }
    std::fill_n(scale[0], (n_types + 1) * (n_types + 1), 1.0);
    std::string listed;
    for (int i = 1; i <= n_types; i++) {
        listed += " " + std::to_string(i) + "=" + words[1 + i];
        for (int j = i; j <= n_types; j++)
            setflag[i][j] = committee[0].is_mapped(i) && committee[0].is_mapped(j);
    }
    if (comm->me == 0)
        utils::logmesg(lmp, "mlip: atom types" + listed + "\n");
}

void PairMlip::init_style()
{
    if (!has_types)
        error->all(FLERR, "pair_style mlip needs a pair_coeff command");
    read_units(); // they may change until there is a box
    neighbor->add_request(this, NeighConst::REQ_FULL);
    std::fill_n(cutsq[0], (atom->ntypes + 1) * (atom->ntypes + 1), 0.0); // for check_hybrid
    lists_built = -1;
    has_started = false;
    watched = {};
}

double PairMlip::init_one(int i, int j)
{
    if (!setflag[i][j])
        error->all(FLERR, "All pair coeffs are not set");
    return cutoff();
}

double PairMlip::cutoff() const
{
    double longest = 0;
    for (const Potential &potential : committee)
        longest = std::max(longest, potential.cutoff());
    return longest;
}

double PairMlip::memory_usage()
{
    size_t bytes =
        sizeof(double) * (atom_force.capacity() + atom_energy.capacity() + atom_virial.capacity() +
                          centroid_virial.capacity() + deviation.capacity() + grade.capacity()) +
        sizeof(int32_t) * sender.capacity() + sizeof(int64_t) * first_pair.capacity();
    for (const Potential &potential : committee)
        bytes += potential.describe().bytes;
    return Pair::memory_usage() + static_cast<double>(bytes);
}

void *PairMlip::extract(const char *name, int &dimension)
{
    if (std::string(name) == "scale") {
        dimension = 2;
        return static_cast<void *>(scale);
    }
    dimension = 0;
    if (std::string(name) == "grade_flag")
        return &wants_grade;
    return std::string(name) == "deviation_flag" ? &wants_deviation : nullptr;
}

void *PairMlip::extract_peratom(const char *name, int &columns)
{
    columns = 0;
    const std::string field = name;
    if (field != "deviation" && field != "grade")
        return nullptr;
    if (field == "deviation" && committee.size() < 2)
        error->all(FLERR, "pair_style mlip: a deviation needs several models");
    if (field == "grade" && (committee.empty() || !committee[0].has_grade()))
        error->all(FLERR, "pair_style mlip: the model has no grade");
    std::vector<double> &values = field == "grade" ? grade : deviation;
    // Before a run, fix pair asks only for the shape.
    if (update->whichflag && values.empty())
        error->all(FLERR, "pair_style mlip: the " + field + " was not asked for; use '" + field +
                              " 1' in fix pair, and define that again after each pair_style");
    return values.data();
}

int PairMlip::move_message(Move move, Atoms atoms, double *buffer)
{
    return halo.skips(move, atoms) ? 0 : halo.move_on_host(move, atoms, buffer);
}

int PairMlip::pack_forward_comm(int count, int *atoms, double *buffer, int /*shifts*/,
                                int * /*image*/)
{
    return move_message(Move::pack_owners, {count, atoms, 0}, buffer);
}

void PairMlip::unpack_forward_comm(int count, int first, double *buffer)
{
    move_message(Move::unpack_ghosts, {count, nullptr, first}, buffer);
}

int PairMlip::pack_reverse_comm(int count, int first, double *buffer)
{
    return move_message(Move::pack_ghosts, {count, nullptr, first}, buffer);
}

void PairMlip::unpack_reverse_comm(int count, int *atoms, double *buffer)
{
    move_message(Move::add_to_owners, {count, atoms, 0}, buffer);
}
