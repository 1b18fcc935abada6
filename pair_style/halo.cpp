#include "halo.h"

#include <cstring>

namespace mlip_lammps
{
namespace
{

// Calls visit(line in the rows, its offset in the buffer, its bytes), and returns the total.
template <typename Visit>
size_t for_each_line(const mlip_rows &rows, Atoms atoms, Visit visit)
{
    const size_t size = rows.is_double ? sizeof(double) : sizeof(float), bytes = size * rows.count;
    size_t offset = 0;
    for (int k = 0; k < atoms.count; k++) {
        const int atom = atoms.list ? atoms.list[k] : atoms.first + k;
        const size_t row = rows.row ? rows.row[atom] : atom;
        for (int m = 0; m < rows.lines; m++, offset += bytes)
            visit(static_cast<char *>(rows.data) + (row * rows.lines + m) * rows.stride * size,
                  offset, bytes);
    }
    return offset;
}

template <typename Number>
void add_line(void *line, const char *packed, int count)
{
    for (int c = 0; c < count; c++) {
        Number value;
        std::memcpy(&value, packed + c * sizeof value, sizeof value);
        static_cast<Number *>(line)[c] += value;
    }
}

} // namespace

int doubles_for(size_t bytes)
{
    return static_cast<int>((bytes + sizeof(double) - 1) / sizeof(double));
}

int pack_rows(const mlip_rows &rows, Atoms atoms, double *buffer)
{
    char *packed = reinterpret_cast<char *>(buffer);
    return doubles_for(for_each_line(rows, atoms, [=](void *line, size_t offset, size_t bytes) {
        std::memcpy(packed + offset, line, bytes);
    }));
}

void unpack_rows(const mlip_rows &rows, Atoms atoms, const double *buffer)
{
    const char *packed = reinterpret_cast<const char *>(buffer);
    for_each_line(rows, atoms, [=](void *line, size_t offset, size_t bytes) {
        std::memcpy(line, packed + offset, bytes);
    });
}

void add_rows(const mlip_rows &rows, Atoms atoms, const double *buffer)
{
    const char *packed = reinterpret_cast<const char *>(buffer);
    const auto add = rows.is_double ? add_line<double> : add_line<float>;
    for_each_line(rows, atoms, [&](void *line, size_t offset, size_t /*bytes*/) {
        add(line, packed + offset, rows.count);
    });
}

} // namespace mlip_lammps
