// Registers the pair style, and refuses a LAMMPS that the plugin was not built for.
#ifdef LMP_KOKKOS
#include "kokkos/pair_mlip_kokkos.h"
#else
#include "pair_mlip.h"
#endif

#include "lammpsplugin.h"
#include "library.h"
#include "version.h"

#include <array>
#include <stdexcept>
#include <string>

namespace
{

#ifdef LMP_KOKKOS
using Style = mlip_lammps::PairMlipKokkos;
constexpr std::array names{"mlip/kk", "mlip/kk/device", "mlip/graph/kk", "mlip/graph/kk/device"};
#else
using Style = mlip_lammps::PairMlip;
constexpr std::array names{"mlip", "mlip/graph"};
#endif

#ifndef MPI_STUBS
// The two families' handles differ even in size. This call has none, and it goes to the host's MPI.
std::string other_family_of_mpi()
{
    std::string version(1 << 14, '\0'); // more than either family's longest
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
#ifdef OPEN_MPI
    const auto others = {"MPICH", "MVAPICH", "Intel(R) MPI"};
#else
    const auto others = {"Open MPI"};
#endif
    for (const char *name : others)
        if (version.find(name) != std::string::npos)
            return name;
    return "";
}
#endif

// Touches none of LAMMPS's classes: in the wrong host, they have other layouts.
std::string find_mismatch(void *host)
{
    if (lammps_version(host) != LAMMPS_NS::utils::date2num(LAMMPS_VERSION))
        return "LAMMPS version " LAMMPS_VERSION ", but this is version " +
               std::to_string(lammps_version(host));
    if (lammps_extract_setting(host, "bigint") != sizeof(LAMMPS_NS::bigint) ||
        lammps_extract_setting(host, "tagint") != sizeof(LAMMPS_NS::tagint) ||
        lammps_extract_setting(host, "imageint") != sizeof(LAMMPS_NS::imageint))
        return "other integer sizes than this LAMMPS has (see LAMMPS_SIZES)";
#ifdef MPI_STUBS
    if (lammps_config_has_mpi_support())
        return "a LAMMPS without MPI, but this one has it (see LAMMPS_MPI)";
#else
    if (!lammps_config_has_mpi_support())
        return "a LAMMPS with MPI, but this one has none (see LAMMPS_MPI)";
    const std::string other = other_family_of_mpi();
    if (!other.empty())
        return "another MPI than this LAMMPS's " + other + " (see MPI_CXX_COMPILER)";
#endif
    return "";
}

// The check is here and not at loading, so that runs which do not use the style go on.
void *create_style(void *host)
{
    const std::string mismatch = find_mismatch(host);
    if (mismatch.empty())
        return static_cast<LAMMPS_NS::Pair *>(new Style(static_cast<LAMMPS_NS::LAMMPS *>(host)));
    const std::string message = "pair_style mlip: the plugin was built for " + mismatch +
                                ". Build it again against this LAMMPS's source.";
    lammps_error(host, LMP_ERROR_ALL | LMP_ERROR_WORLD, message.c_str());
    throw std::runtime_error(message); // should that return
}

} // namespace

extern "C" void lammpsplugin_init(void *host, void *handle, void *register_function)
{
    for (const char *name : names) {
        lammpsplugin_t plugin{};
        plugin.version = LAMMPS_VERSION;
        plugin.style = "pair";
        plugin.name = name;
        plugin.info = "graph-network potentials, mlip " MLIP_VERSION;
        plugin.author = "the mlip project";
        plugin.creator.v1 = &create_style;
        plugin.handle = handle;
        reinterpret_cast<lammpsplugin_regfunc>(register_function)(&plugin, host);
    }
}
