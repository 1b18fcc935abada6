#include "pair_mlip_kokkos.h"

#include "atom_kokkos.h"
#include "atom_masks.h"
#include "comm.h"
#include "compute.h"
#include "error.h"
#include "fix.h"
#include "force.h"
#include "kokkos.h"
#include "modify.h"
#include "neigh_list_kokkos.h"
#include "neigh_request.h"
#include "neighbor.h"

using namespace LAMMPS_NS;
using namespace mlip_lammps;

static_assert(std::is_same_v<DAT::t_x_array::value_type, double> &&
                  std::is_same_v<DAT::t_x_array::array_layout, Kokkos::LayoutRight>,
              "the engine reads LAMMPS's positions as rows of three doubles");

// Not in a class or an unnamed namespace, where nvcc allows no lambda for the device.
namespace mlip_lammps::kernels
{

using Range = Kokkos::RangePolicy<LMPDeviceType>;

// LAMMPS's list is padded, and under hybrid it leaves out the atoms of NULL types.
void compact_list(const NeighListKokkos<LMPDeviceType> &list, int n_atoms,
                  DeviceArray<int64_t> &first_pairs, DeviceArray<int32_t> &senders)
{
    const auto listed = list.d_ilist, count = list.d_numneigh;
    const auto neighbours = list.d_neighbors;
    int64_t *first_pair = room_for(first_pairs, n_atoms + 1), n_pairs = 0;
    Kokkos::deep_copy(LMPDeviceType(), first_pairs, 0);
    Kokkos::parallel_for(
        "mlip count", Range(0, list.inum),
        KOKKOS_LAMBDA(int k) { first_pair[listed(k) + 1] = count(listed(k)); });
    Kokkos::parallel_scan(
        "mlip number", Range(0, n_atoms + 1),
        KOKKOS_LAMBDA(int i, int64_t &sum, bool is_final) {
            sum += first_pair[i];
            if (is_final)
                first_pair[i] = sum;
        },
        n_pairs);
    int32_t *sender = room_for(senders, n_pairs);
    Kokkos::parallel_for(
        "mlip copy", Range(0, list.inum), KOKKOS_LAMBDA(int k) {
            const int i = listed(k);
            for (int n = 0; n < count(i); n++)
                sender[first_pair[i] + n] = neighbours(i, n) & NEIGHMASK;
        });
}

void add_forces(const DAT::t_f_array &total, const double *force, int n_atoms, double factor)
{
    Kokkos::parallel_for(
        "mlip forces", Range(0, n_atoms), KOKKOS_LAMBDA(int i) {
            for (int x = 0; x < 3; x++)
                total(i, x) += factor * force[3 * int64_t{i} + x];
        });
}

} // namespace mlip_lammps::kernels

PairMlipKokkos::PairMlipKokkos(LAMMPS *lammps) : PairMlip(lammps)
{
    if (!lmp->kokkos || !lmp->kokkos->kokkos_exists)
        error->all(FLERR, "pair_style mlip/kk needs a LAMMPS that was started with -k on");
    kokkosable = 1;
    reverse_comm_device = 1;
    atomKK = static_cast<AtomKokkos *>(atom);
}

// Empty for a Kokkos on the host.
static std::string device_of_kokkos()
{
#if defined(KOKKOS_ENABLE_CUDA)
    return "cuda:" + std::to_string(Kokkos::device_id());
#elif defined(LMP_KOKKOS_GPU)
    return "kokkos";
#else
    return "";
#endif
}

static void *stream_of_kokkos()
{
#ifdef KOKKOS_ENABLE_CUDA
    return LMPDeviceType().cuda_stream();
#else
    return nullptr;
#endif
}

std::string PairMlipKokkos::default_device() const
{
    return device_of_kokkos().empty() ? "cpu" : device_of_kokkos();
}

static bool shares_memory_with_kokkos(const std::string &backend)
{
    if (device_of_kokkos().empty())
        return utils::strmatch(backend, "^cpu") || backend.find("Serial") != std::string::npos ||
               backend.find("OpenMP") != std::string::npos;
    const std::string name = std::string("kokkos (") + LMPDeviceType::name() + ")";
    return backend == name || backend.rfind(device_of_kokkos() + " ", 0) == 0;
}

// The same on all ranks. Monte Carlo changes types without a new list.
std::string PairMlipKokkos::reason_to_hand_over()
{
    if (committee.size() > 1)
        return "there are several models";
    for (Fix *fix : modify->get_fix_list()) {
        int dimension = 0;
        if (fix->extract("mc_active", dimension) || utils::strmatch(fix->style, "^widom") ||
            utils::strmatch(fix->style, "/swap"))
            return fmt::format("fix {} makes Monte Carlo trials", fix->style);
    }
    for (const Compute *compute : modify->get_compute_list())
        if (compute->pressatomflag == 2)
            return fmt::format("compute {} needs the centroid virial", compute->id);
    if (has_exclusions())
        return "neigh_modify exclude takes pairs from LAMMPS's list";
    for (int k = 1; k <= 3 && atom->molecular != Atom::ATOMIC; k++)
        if (force->special_lj[k] == 0 && force->special_coul[k] == 0 && !force->kspace)
            return "special_bonds takes pairs from LAMMPS's list";
    int own = shares_memory_with_kokkos(committee[0].describe().backend), all = 0;
    MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_MIN, world);
    return all ? "" : "its device is not the one that holds LAMMPS's arrays";
}

void PairMlipKokkos::init_style()
{
    PairMlip::init_style();
    const std::string reason = reason_to_hand_over();
    is_resident = reason.empty();
    if (!is_resident && reason != last_reason && comm->me == 0)
        utils::logmesg(lmp,
                       "mlip/kk: handing over to the plain style, which copies positions and "
                       "forces at each step, since {}\n",
                       reason);
    last_reason = reason;
    // Also in a build for the host, which would otherwise never use the device's callbacks.
    execution_space = is_resident ? Device : Host;
    neighbor->find_request(this)->set_kokkos_device(is_resident);
    n_device_messages = n_host_messages = 0;
}

void PairMlipKokkos::finish()
{
    PairMlip::finish();
    if (is_resident && comm->me == 0)
        utils::logmesg(lmp,
                       "mlip/kk: of the first rank's halo messages, {} stayed on the device and "
                       "{} went through the host\n",
                       n_device_messages, n_host_messages);
}

// Types, groups and ids change only with a new list, so the host's copies then last until the next.
void PairMlipKokkos::take_new_list()
{
    if (!is_resident)
        return PairMlip::take_new_list();
    atomKK->sync(Host, TYPE_MASK | MASK_MASK | TAG_MASK);
    const size_t n_all = atom->nlocal + atom->nghost;
    to_device(room_for(device.element, n_all),
              committee[0].find_elements(n_all, atom->type, atom->mask), n_all);
    to_device(room_for(device.image_of, n_all), halo.images(), n_all);
    kernels::compact_list(*static_cast<NeighListKokkos<LMPDeviceType> *>(list), atom->nlocal,
                          device.first_pair, device.sender);
}

bool PairMlipKokkos::find_forces(mlip_result result, double *grades, double factor)
{
    if (!is_resident)
        return PairMlip::find_forces(result, grades, factor);
    atomKK->sync(Device, X_MASK | F_MASK);
    const size_t n_atoms = atom->nlocal;
    mlip_system system = describe_system();
    system.position = atomKK->k_x.view<LMPDeviceType>().data();
    system.element = device.element.data();
    system.first_pair = device.first_pair.data();
    system.sender = device.sender.data();

    mlip_result there = result;
    there.force = result.virial ? room_for(device.force, 3 * (n_atoms + atom->nghost)) : nullptr;
    there.atom_energy = result.atom_energy ? room_for(device.atom_energy, n_atoms) : nullptr;
    there.atom_virial = result.atom_virial ? room_for(device.atom_virial, 6 * n_atoms) : nullptr;
    const mlip_extras extras{grades ? room_for(device.grade, n_atoms) : nullptr,
                             device.image_of.data(), true, stream_of_kokkos()};
    mlip_error err;
    if (!accept(committee[0].evaluate(system, pairs_version, there, extras, err), err))
        return false;

    if (there.force) {
        kernels::add_forces(atomKK->k_f.view<LMPDeviceType>(), there.force, atom->nlocal, factor);
        atomKK->modified(Device, F_MASK);
    }
    if (result.atom_energy)
        to_host(result.atom_energy, there.atom_energy, n_atoms);
    if (result.atom_virial)
        to_host(result.atom_virial, there.atom_virial, 6 * n_atoms);
    if (grades)
        to_host(grades, extras.grade, n_atoms);
    return true;
}
