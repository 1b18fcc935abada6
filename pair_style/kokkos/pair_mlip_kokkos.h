// pair_style mlip/kk: gives the engine the arrays that LAMMPS's KOKKOS package keeps on the device.
#ifndef MLIP_PAIR_STYLE_PAIR_MLIP_KOKKOS_H
#define MLIP_PAIR_STYLE_PAIR_MLIP_KOKKOS_H

#include "../pair_mlip.h"

#include "kokkos_base.h"
#include "kokkos_type.h"

namespace mlip_lammps
{

template <typename Number>
using DeviceArray = Kokkos::View<Number *, LMPDeviceType>;

// Growing loses the contents. There is always room for one, so that the array is never null.
template <typename Number>
Number *room_for(DeviceArray<Number> &array, size_t count)
{
    if (array.extent(0) <= count)
        Kokkos::realloc(Kokkos::WithoutInitializing, array, count + count / 8 + 1);
    return array.data();
}

template <typename Number>
using HostSpan = Kokkos::View<Number *, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;
template <typename Number>
using DeviceSpan = Kokkos::View<Number *, LMPDeviceType, Kokkos::MemoryUnmanaged>;

template <typename Number>
Number *to_device(Number *device, const Number *host, size_t count)
{
    Kokkos::deep_copy(DeviceSpan<Number>(device, count), HostSpan<const Number>(host, count));
    return device;
}

template <typename Number>
Number *to_host(Number *host, const Number *device, size_t count)
{
    Kokkos::deep_copy(HostSpan<Number>(host, count), DeviceSpan<const Number>(device, count));
    return host;
}

class PairMlipKokkos : public PairMlip, public LAMMPS_NS::KokkosBase
{
  public:
    explicit PairMlipKokkos(LAMMPS_NS::LAMMPS *lammps);

    void init_style() override;
    void finish() override;

    int pack_forward_comm_kokkos(int count, DAT::tdual_int_1d atoms, DAT::tdual_xfloat_1d &buffer,
                                 int shifts, int *image) override;
    void unpack_forward_comm_kokkos(int count, int first, DAT::tdual_xfloat_1d &buffer) override;
    int pack_reverse_comm_kokkos(int count, int first, DAT::tdual_xfloat_1d &buffer) override;
    void unpack_reverse_comm_kokkos(int count, DAT::tdual_int_1d atoms,
                                    DAT::tdual_xfloat_1d &buffer) override;

  private:
    // pair_mlip_kokkos.cpp
    std::string default_device() const override;
    std::string reason_to_hand_over();
    void take_new_list() override;
    bool find_forces(mlip_result result, double *grades, double factor) override;

    // halo_kokkos.cpp
    int move_message(Move move, Atoms atoms, double *buffer) override;
    int move_device_message(Move move, Atoms atoms, DAT::tdual_xfloat_1d &buffer);

    bool is_resident = false; // otherwise this run is the plain style's
    std::string last_reason;
    LAMMPS_NS::bigint n_device_messages = 0, n_host_messages = 0;

    struct {
        DeviceArray<int64_t> first_pair;
        DeviceArray<int32_t> sender, element, image_of, list;
        DeviceArray<double> force, atom_energy, atom_virial, grade, message;
    } device;
};

} // namespace mlip_lammps

#endif
