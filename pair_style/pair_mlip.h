// pair_style mlip: translates LAMMPS's atoms, lists and errors for libmlip.
#ifndef MLIP_PAIR_STYLE_PAIR_MLIP_H
#define MLIP_PAIR_STYLE_PAIR_MLIP_H

#include "mlip/mlip.h"

#include "pair.h"

#include <string>
#include <vector>

// Not LAMMPS_NS, where another package has a class for a style of the same name.
namespace mlip_lammps
{

class PairMlip : public LAMMPS_NS::Pair
{
  public:
    explicit PairMlip(LAMMPS_NS::LAMMPS *lammps);
    PairMlip(const PairMlip &) = delete;
    PairMlip &operator=(const PairMlip &) = delete;
    ~PairMlip() override;

    void settings(int count, char **words) override;
    void coeff(int count, char **words) override;
    void init_style() override;
    double init_one(int i, int j) override;
    void compute(int eflag, int vflag) override;
    double memory_usage() override;

    int pack_forward_comm(int count, int *atoms, double *buffer, int shifts, int *image) override;
    void unpack_forward_comm(int count, int first, double *buffer) override;
    int pack_reverse_comm(int count, int first, double *buffer) override;
    void unpack_reverse_comm(int count, int *atoms, double *buffer) override;

  private:
    void forget_model();
    mlip_options read_options(int count, char **words);
    void check_on_all_ranks(mlip_status status, mlip_error &err);
    int32_t element_named(const std::string &symbol);
    void warn_of_missing_pairs();
    bool copy_pairs();
    void find_border();
    int rank_on_node();
    mlip_system describe_system();
    void tally(double energy, const double sums[6]);
    [[noreturn]] void stop_run(const mlip_error &err);

    mlip_model *model = nullptr;
    mlip_engine *engine = nullptr;
    std::string model_path;
    double energy_unit = 1;               // LAMMPS's, per eV
    std::vector<int32_t> element_of_type; // from type 1 on; MLIP_ABSENT for NULL

    mlip_halo halo{};
    const mlip_rows *rows_in_transit = nullptr; // null while the border is being found
    std::vector<int32_t> border;

    LAMMPS_NS::bigint lists_built =
        -1; // when the pairs were copied; -1 before any run's first call
    bool has_warned = false;
    std::vector<int64_t> first_pair;
    std::vector<int32_t> sender, element;
    std::vector<double> atom_force, atom_energy, atom_virial;
};

} // namespace mlip_lammps

#endif
