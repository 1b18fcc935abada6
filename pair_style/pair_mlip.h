// pair_style mlip: translates LAMMPS's atoms, lists and errors for libmlip.
#ifndef MLIP_PAIR_STYLE_PAIR_MLIP_H
#define MLIP_PAIR_STYLE_PAIR_MLIP_H

#include "halo.h"
#include "potential.h"

#include "molecule.h"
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
    void finish() override;
    double memory_usage() override;

    // For fix pair: the fields "grade" and "deviation", and their triggers. For fix adapt and its
    // kin: "scale".
    void *extract(const char *name, int &dimension) override;
    void *extract_peratom(const char *name, int &columns) override;

    int pack_forward_comm(int count, int *atoms, double *buffer, int shifts, int *image) override;
    void unpack_forward_comm(int count, int first, double *buffer) override;
    int pack_reverse_comm(int count, int first, double *buffer) override;
    void unpack_reverse_comm(int count, int *atoms, double *buffer) override;

  protected:
    // What mlip/kk does in its own way.
    virtual std::string default_device() const;
    virtual void take_new_list();
    // Adds `factor` times the forces to LAMMPS's, if the result has a virial, and fills the rest of
    // the result. Returns false for a trial that has to be rejected.
    virtual bool find_forces(mlip_result result, double *grades, double factor);
    virtual int move_message(Move move, Atoms atoms, double *buffer);

    bool has_exclusions() const;
    mlip_system describe_system() const; // without its arrays
    bool accept(mlip_status status, const mlip_error &err);

    std::vector<Potential> committee; // the first moves the atoms
    Halo halo;
    long pairs_version = 0;

  private:
    // pair_mlip.cpp: the commands
    void forget_models();
    void read_units();
    Settings read_settings(int count, char **words);
    void check_on_all_ranks(mlip_status status, mlip_error &err);
    int rank_on_node();
    double cutoff() const;

    // pair_mlip_checks.cpp: what has to stop a run
    void check_run();
    void check_hybrid();
    void check_fluxes();
    template <typename MonteCarlo>
    void check_insertion(const MonteCarlo &fix, const LAMMPS_NS::Molecule *molecule, int type,
                         const double *given_mu);
    void check_groups();
    void check_swapped_types();
    double common_scale();

    // neighbours.cpp: the model's pairs
    void update_pairs();
    void copy_list();
    void search_pairs(double reach);

    // pair_mlip_step.cpp: the forces
    void choose_precision();
    void reserve_centroid_rows(int vflag);
    bool evaluate(Potential &potential, const mlip_result &result, double *grades);
    bool is_in_trial() const;
    void tally(double factor, double energy, const double sums[6]);
    void find_deviation();
    void log_memory();

    // pair_mlip_watch.cpp: whether the atoms are within the training data
    void start_watch(const std::string &action);
    bool is_watch_due() const;
    void watch();
    void report_far_atom(double largest, int rank);

    bool has_types = false;
    double energy_unit = 1; // LAMMPS's, per eV
    bool chooses_precision = false;
    double **scale = nullptr; // of the energy; LAMMPS's fixes expect one for each pair of types

    LAMMPS_NS::bigint lists_built = -1; // when the pairs were copied; -1 before a run's first call
    bool has_warned = false, has_started = false;
    std::vector<int64_t> first_pair; // [nlocal + 1]
    std::vector<int32_t> sender;     // [n_pairs], among atoms and ghosts
    std::vector<double> atom_force, atom_energy, atom_virial, centroid_virial;

    // Since the last run ended. The atoms are this rank's, and count once at each look.
    struct Watched {
        LAMMPS_NS::bigint last_step = -1, n_looks = 0, n_far_looks = 0;
        LAMMPS_NS::bigint n_atoms = 0, n_outside = 0, n_far = 0;
        double largest = 0;
    };
    bool watches = false, stops_outside = false;
    Watched watched;
    std::vector<double> grade; // of each atom; empty unless this step has found it

    int wants_grade = 0, wants_deviation = 0;
    std::vector<double> deviation; // of each atom's force, in LAMMPS's units
};

} // namespace mlip_lammps

#endif
