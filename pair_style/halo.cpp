// LAMMPS's buffers are arrays of doubles, copied without arithmetic, so two floats share one.
// Padding is left out: ranks on different processors pad differently.
#include "halo.h"

#include "atom.h"
#include "comm.h"
#include "lammps.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

using namespace mlip_lammps;

Halo::Halo(LAMMPS_NS::LAMMPS *its_lammps, LAMMPS_NS::Pair *its_pair)
    : lammps(its_lammps), pair(its_pair)
{
    table.context = this;
    table.to_ghosts = [](void *self, const mlip_rows *moved) {
        static_cast<Halo *>(self)->exchange(moved, false);
    };
    table.to_owners = [](void *self, const mlip_rows *moved) {
        static_cast<Halo *>(self)->exchange(moved, true);
    };
}

const mlip_halo *Halo::calls() const
{
    return folds() && lammps->comm->nprocs == 1 ? nullptr : &table;
}

void Halo::exchange(const mlip_rows *moved, bool to_owners)
{
    rows_in_transit = moved;
    n_packed = 0;
    if (to_owners)
        lammps->comm->reverse_comm(pair);
    else
        lammps->comm->forward_comm(pair);
}

// An exchange shows where each ghost comes from, and what is sent, whatever the comm_style.
void Halo::survey(bool folds)
{
    const int n_atoms = lammps->atom->nlocal, n_all = n_atoms + lammps->atom->nghost;
    origin.resize(n_all);
    for (int i = 0; i < n_atoms; i++)
        origin[i] = {lammps->comm->me, i};
    has_come_from_here.assign(n_all, false);
    sent.clear();
    stays.clear();
    exchange(nullptr, false);

    image_of.clear();
    if (folds)
        find_images();
    std::vector<bool> is_sent(n_all);
    for (size_t k = 0; k < sent.size(); k++)
        if (!(folds && stays[k]))
            for (const int i : sent[k])
                is_sent[folds ? image_of[i] : i] = true;
    border.clear();
    for (int i = 0; i < n_atoms; i++)
        if (is_sent[i])
            border.push_back(i);
    border.reserve(1); // a null border would stand for all atoms
    table.border = border.data();
    table.n_border = static_cast<int32_t>(border.size());
}

int Halo::send_origins(Atoms atoms, double *buffer)
{
    sent.emplace_back(atoms.list, atoms.list + atoms.count);
    stays.push_back(false);
    for (const int i : sent.back()) {
        *buffer++ = origin[i].rank;
        *buffer++ = origin[i].index;
        *buffer++ = lammps->comm->me;
    }
    return doubles_in_survey * atoms.count;
}

// LAMMPS unpacks a rank's message to itself straight after packing it.
void Halo::receive_origins(Atoms atoms, const double *buffer)
{
    for (int i = atoms.first; i < atoms.first + atoms.count; i++, buffer += doubles_in_survey) {
        origin[i] = {static_cast<int>(buffer[0]), static_cast<int>(buffer[1])};
        has_come_from_here[i] = static_cast<int>(buffer[2]) == lammps->comm->me;
        if (has_come_from_here[i])
            stays.back() = true;
    }
}

// The first copy of another rank's atom is the original of the others. It arrives before them, and
// goes back after them.
void Halo::find_images()
{
    image_of.resize(origin.size() + 1); // never empty
    std::unordered_map<int64_t, int32_t> first_copy;
    for (int32_t i = 0; i < static_cast<int32_t>(origin.size()); i++) {
        const auto [rank, index] = origin[i];
        image_of[i] = rank == lammps->comm->me
                          ? index
                          : first_copy.try_emplace(int64_t{rank} << 32 | index, i).first->second;
    }
}

bool Halo::skips(Move move, Atoms atoms)
{
    if (!rows_in_transit || !folds())
        return false;
    if (move == Move::pack_owners)
        return stays[n_packed++];
    if (move == Move::add_to_owners)
        return std::exchange(is_skipping, false);
    const bool is_own = atoms.count > 0 && has_come_from_here[atoms.first];
    is_skipping = is_own && move == Move::pack_ghosts;
    return is_own;
}

template <typename Number>
static void add(char *line, const char *packed, size_t bytes)
{
    for (size_t c = 0; c < bytes / sizeof(Number); c++) {
        Number value;
        std::memcpy(&value, packed + c * sizeof value, sizeof value);
        reinterpret_cast<Number *>(line)[c] += value;
    }
}

int Halo::move_on_host(Move move, Atoms atoms, double *buffer)
{
    if (!rows_in_transit && move == Move::pack_owners)
        return send_origins(atoms, buffer);
    if (!rows_in_transit) {
        receive_origins(atoms, buffer);
        return 0;
    }
    const mlip_rows &r = *rows_in_transit;
    const size_t size = r.is_double ? sizeof(double) : sizeof(float), bytes = size * r.count;
    char *packed = reinterpret_cast<char *>(buffer);
    for (int k = 0; k < atoms.count; k++) {
        const int atom = atoms.list ? atoms.list[k] : atoms.first + k;
        const bool is_image = !atoms.list && folds() && image_of[atom] != atom;
        const size_t row = is_image ? 0 : r.row ? r.row[atom] : atom;
        for (int m = 0; m < r.lines; m++, packed += bytes) {
            char *line = static_cast<char *>(r.data) + (row * r.lines + m) * r.stride * size;
            if (move == Move::add_to_owners)
                (r.is_double ? add<double> : add<float>)(line, packed, bytes);
            else if (is_image && move == Move::pack_ghosts)
                std::memset(packed, 0, bytes);
            else if (move != Move::unpack_ghosts)
                std::memcpy(packed, line, bytes);
            else if (!is_image)
                std::memcpy(line, packed, bytes);
        }
    }
    return doubles_for(atoms.count * bytes * r.lines);
}
