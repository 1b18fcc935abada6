// Moves the engine's rows through LAMMPS's messages, and finds which ghosts need none.
#ifndef MLIP_PAIR_STYLE_HALO_H
#define MLIP_PAIR_STYLE_HALO_H

#include "mlip/mlip.h"

#include "pair.h"

#include <vector>

namespace mlip_lammps
{

constexpr int doubles_for(size_t bytes)
{
    return static_cast<int>((bytes + sizeof(double) - 1) / sizeof(double));
}

// The atoms of one message: those in `list`, or if that is null, those from `first` on.
struct Atoms {
    int count;
    const int *list;
    int first;
};

// What is done between a message and the rows. An image has no row of its own: it takes nothing
// that arrives for it, and gives zeros back.
enum class Move { pack_owners, unpack_ghosts, pack_ghosts, add_to_owners };

class Halo
{
  public:
    static constexpr int doubles_in_survey = 3; // for each atom; forces take as many

    Halo(LAMMPS_NS::LAMMPS *its_lammps, LAMMPS_NS::Pair *its_pair);
    Halo(const Halo &) = delete;
    Halo &operator=(const Halo &) = delete;

    // After a new list, on all ranks. Unless it folds, no ghost counts as an image.
    void survey(bool folds);
    bool folds() const
    {
        return !image_of.empty();
    }
    // As the engine takes them. Either may be null.
    const mlip_halo *calls() const;
    const int32_t *images() const
    {
        return folds() ? image_of.data() : nullptr;
    }

    // Null during a survey.
    const mlip_rows *rows() const
    {
        return rows_in_transit;
    }
    // To be asked once for each of LAMMPS's calls: whether its message goes from this rank to
    // itself, and so has only images.
    bool skips(Move move, Atoms atoms);
    // Returns the doubles that the message takes.
    int move_on_host(Move move, Atoms atoms, double *buffer);

  private:
    struct Origin {
        int rank, index;
    };

    void exchange(const mlip_rows *moved, bool to_owners);
    int send_origins(Atoms atoms, double *buffer);
    void receive_origins(Atoms atoms, const double *buffer);
    void find_images();

    LAMMPS_NS::LAMMPS *lammps;
    LAMMPS_NS::Pair *pair;
    mlip_halo table{};
    const mlip_rows *rows_in_transit = nullptr;

    std::vector<Origin> origin;           // [atoms and ghosts]
    std::vector<std::vector<int>> sent;   // in each message of a survey
    std::vector<bool> stays;              // likewise: it goes to this rank
    std::vector<bool> has_come_from_here; // [atoms and ghosts]
    std::vector<int32_t> image_of, border;
    size_t n_packed = 0; // messages of the present exchange
    bool is_skipping = false;
};

} // namespace mlip_lammps

#endif
