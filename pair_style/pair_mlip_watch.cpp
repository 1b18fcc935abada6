// Grades the atoms now and then, and says when they have left the model's training data.
#include "pair_mlip.h"

#include "atom.h"
#include "comm.h"
#include "error.h"
#include "update.h"

#include <algorithm>

using namespace LAMMPS_NS;
using namespace mlip_lammps;

// A small part of any vibration's period, and so of the time that a failure takes.
constexpr int steps_between_looks = 10;

void PairMlip::start_watch(const std::string &action)
{
    if (action != "warn" && action != "stop" && action != "ignore")
        error->all(FLERR, "pair_style mlip: extrapolation must be warn, stop or ignore");
    const bool has_grade = committee[0].has_grade();
    stops_outside = action == "stop";
    watches = has_grade && action != "ignore";
    if (stops_outside && !has_grade)
        error->all(FLERR,
                   "pair_style mlip: the model has no grade, which extrapolation stop needs");
    if (action == "warn" && !has_grade && comm->me == 0)
        utils::logmesg(lmp, "mlip: the model has no grade, so nothing will say if the atoms leave "
                            "its training data\n");
}

// The same on all ranks. A Monte Carlo trial may be anywhere, so it does not count. A minimiser
// evaluates several times in a step, and only the first counts.
bool PairMlip::is_watch_due() const
{
    const bigint step = update->ntimestep;
    const bool is_due =
        watched.n_looks == 0 || step % steps_between_looks == 0 || step == update->laststep;
    return watches && update->whichflag && is_due && step != watched.last_step && !is_in_trial();
}

void PairMlip::report_far_atom(double largest, int rank)
{
    tagint id = 0;
    if (comm->me == rank && atom->tag_enable)
        id = atom->tag[std::max_element(grade.begin(), grade.begin() + atom->nlocal) -
                       grade.begin()];
    MPI_Bcast(&id, 1, MPI_LMP_TAGINT, rank, world);
    const std::string message =
        fmt::format("pair_style mlip, step {}: atom id {} is far outside the training data, with a "
                    "grade of {:.3g}",
                    update->ntimestep, id, largest);
    if (stops_outside)
        error->all(FLERR, message);
    if (comm->me == 0)
        error->warning(FLERR, message + "; do not trust the results near it");
}

void PairMlip::watch()
{
    struct {
        double grade;
        int rank;
    } own{0, comm->me}, worst{};
    for (int i = 0; i < atom->nlocal; i++) {
        own.grade = std::max(own.grade, grade[i]);
        watched.n_atoms += committee[0].is_mapped(atom->type[i]);
        watched.n_outside += grade[i] > static_cast<double>(MLIP_GRADE_OUTSIDE);
        watched.n_far += grade[i] > static_cast<double>(MLIP_GRADE_FAR);
    }
    MPI_Allreduce(&own, &worst, 1, MPI_DOUBLE_INT, MPI_MAXLOC, world);
    watched.last_step = update->ntimestep;
    watched.n_looks++;
    watched.largest = std::max(watched.largest, worst.grade);
    if (worst.grade > static_cast<double>(MLIP_GRADE_FAR) && watched.n_far_looks++ == 0)
        report_far_atom(worst.grade, worst.rank);
}

void PairMlip::finish()
{
    if (watched.n_looks == 0)
        return;
    bigint own[] = {watched.n_atoms, watched.n_outside, watched.n_far}, all[3];
    MPI_Allreduce(own, all, 3, MPI_LMP_BIGINT, MPI_SUM, world);
    const double percent = 100.0 / static_cast<double>(std::max<bigint>(all[0], 1));
    if (comm->me == 0)
        utils::logmesg(lmp,
                       "mlip: {:.3g}% of the atoms were outside the training data, and {:.3g}% far "
                       "outside, in {} of the {} steps that were checked; the highest grade was "
                       "{:.3g}\n",
                       percent * static_cast<double>(all[1]), percent * static_cast<double>(all[2]),
                       watched.n_far_looks, watched.n_looks, watched.largest);
    watched = {};
}
