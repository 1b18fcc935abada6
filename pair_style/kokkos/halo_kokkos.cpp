// The halo's messages, while the rows are on the device. LAMMPS asks for a message on the host
// under comm_style tiled, or without a GPU-aware MPI; it is then packed on the device all the same.
#include "pair_mlip_kokkos.h"

using namespace LAMMPS_NS;
using namespace mlip_lammps;

namespace mlip_lammps::kernels
{

// As Halo::move_on_host. Several atoms of a message may be images of one, so the sums are atomic.
template <typename Number>
void move_rows(Move move, const mlip_rows &r, Atoms atoms, double *buffer)
{
    auto *message = reinterpret_cast<Number *>(buffer), *data = static_cast<Number *>(r.data);
    const int64_t count = r.count, lines = r.lines, stride = r.stride;
    const int32_t *row_of = r.row;
    using Range = Kokkos::RangePolicy<LMPDeviceType, Kokkos::IndexType<int64_t>>;
    Kokkos::parallel_for(
        "mlip halo", Range(0, atoms.count * lines * count), KOKKOS_LAMBDA(int64_t n) {
            const int64_t k = n / (lines * count),
                          atom = atoms.list ? atoms.list[k] : atoms.first + k;
            const bool is_image = !atoms.list && row_of[atom] != atom;
            Number *own = data + (row_of[atom] * lines + n / count % lines) * stride + n % count;
            if (move == Move::add_to_owners)
                Kokkos::atomic_add(own, message[n]);
            else if (move != Move::unpack_ghosts)
                message[n] = is_image ? 0 : *own;
            else if (!is_image)
                *own = message[n];
        });
}

} // namespace mlip_lammps::kernels

static bool packs(Move move)
{
    return move == Move::pack_owners || move == Move::pack_ghosts;
}

static int size_of_message(const mlip_rows &r, Atoms atoms)
{
    return doubles_for((r.is_double ? sizeof(double) : sizeof(float)) * r.count * r.lines *
                       atoms.count);
}

static void move_on_device(Move move, const mlip_rows &r, Atoms atoms, double *buffer)
{
    (r.is_double ? kernels::move_rows<double> : kernels::move_rows<float>)(move, r, atoms, buffer);
}

int PairMlipKokkos::move_message(Move move, Atoms atoms, double *buffer)
{
    if (!is_resident || !halo.rows())
        return PairMlip::move_message(move, atoms, buffer);
    if (halo.skips(move, atoms))
        return 0;
    n_host_messages += packs(move);
    const int size = size_of_message(*halo.rows(), atoms);
    double *message = room_for(device.message, size);
    if (atoms.list)
        atoms.list = to_device(room_for(device.list, atoms.count), atoms.list, atoms.count);
    if (!packs(move))
        to_device(message, buffer, size);
    move_on_device(move, *halo.rows(), atoms, message);
    if (packs(move))
        to_host(buffer, message, size);
    return size;
}

// The survey after a new list is the host's work.
int PairMlipKokkos::move_device_message(Move move, Atoms atoms, DAT::tdual_xfloat_1d &buffer)
{
    double *message = buffer.view<LMPDeviceType>().data();
    if (!halo.rows()) {
        std::vector<int> listed(atoms.count + 1);
        std::vector<double> origins(Halo::doubles_in_survey * listed.size());
        const size_t size = origins.size() - Halo::doubles_in_survey;
        if (packs(move))
            atoms.list = to_host(listed.data(), atoms.list, atoms.count);
        else
            to_host(origins.data(), message, size);
        halo.move_on_host(move, atoms, origins.data());
        if (packs(move))
            to_device(message, origins.data(), size);
        return static_cast<int>(size);
    }
    if (halo.skips(move, atoms))
        return 0;
    n_device_messages += packs(move);
    move_on_device(move, *halo.rows(), atoms, message);
    return size_of_message(*halo.rows(), atoms);
}

int PairMlipKokkos::pack_forward_comm_kokkos(int count, DAT::tdual_int_1d atoms,
                                             DAT::tdual_xfloat_1d &buffer, int /*shifts*/,
                                             int * /*image*/)
{
    return move_device_message(Move::pack_owners, {count, atoms.view<LMPDeviceType>().data(), 0},
                               buffer);
}

void PairMlipKokkos::unpack_forward_comm_kokkos(int count, int first, DAT::tdual_xfloat_1d &buffer)
{
    move_device_message(Move::unpack_ghosts, {count, nullptr, first}, buffer);
}

int PairMlipKokkos::pack_reverse_comm_kokkos(int count, int first, DAT::tdual_xfloat_1d &buffer)
{
    return move_device_message(Move::pack_ghosts, {count, nullptr, first}, buffer);
}

void PairMlipKokkos::unpack_reverse_comm_kokkos(int count, DAT::tdual_int_1d atoms,
                                                DAT::tdual_xfloat_1d &buffer)
{
    move_device_message(Move::add_to_owners, {count, atoms.view<LMPDeviceType>().data(), 0},
                        buffer);
}
