/* The wall's functions of one number. The host needs these too. */
#ifndef MLIP_KERNELS_WALL_SHAPE_H
#define MLIP_KERNELS_WALL_SHAPE_H

#include "kernels/arguments.h"
#include "kernels/envelope.h"

#include <math.h>
#include <stddef.h>

/* From 1 where x is `whole` to 0 where it is `gone`, with two continuous derivatives. */
KERNEL_INLINE envelope_point fade(double x, double whole, double gone)
{
    const double t = (x - whole) / (gone - whole), s = 1 - t;
    envelope_point f = {t < 1 ? 1.0 : 0.0, 0};
    if (t > 0 && t < 1) {
        f.value = s * s * s * (1 + t * (3 + 6 * t));
        f.derivative = -30 * s * s * t * t / (gone - whole);
    }
    return f;
}

KERNEL_INLINE const mlip_wall_pair *wall_pair(const mlip_wall *wall, int32_t own, int32_t other)
{
    return &wall->pair[own * wall->n_elements + other];
}

KERNEL_INLINE envelope_point crowding_of(double length, double cutoff)
{
    const double rate = 1 / cutoff, u = 1 - length * rate;
    const envelope_point f = {u * u * u, -3 * u * u * rate};
    return f;
}

/* A neighbour counts as a whole one from a bond's length inwards, so it pulls no further there. */
KERNEL_INLINE envelope_point coordination_of(const mlip_wall_pair *pair, double length,
                                             double cutoff)
{
    const double way = (cutoff - length) * pair->bond_rate, u = way < 1 ? way : 1;
    const envelope_point f = {u * u * u * (4 - 3 * u), -12 * u * u * (1 - u) * pair->bond_rate};
    return f;
}

/* The network has had its say by this share of the length at which the wall starts. */
KERNEL_INLINE double wall_end(const mlip_wall_pair *pair)
{
    return 0.8 * pair->start;
}

/* The length that the network sees. Within the wall it comes to a halt, so that a collision sends
 * no wild features to the atoms around it. */
KERNEL_INLINE envelope_point seen_length(const mlip_wall *wall, int32_t own, int32_t other,
                                         double length)
{
    envelope_point seen = {length, 1};
    const mlip_wall_pair *pair = wall->pair ? wall_pair(wall, own, other) : NULL;
    if (pair && length < pair->start) {
        const double width = pair->start - wall_end(pair);
        const double t = fmin((pair->start - length) / width, 1.0);
        seen.value = pair->start - width * t * (1 - t * t * (1 - t / 2));
        seen.derivative = 1 - t * t * (3 - 2 * t);
    }
    return seen;
}

/* In eV: the room in which a residual levels off beyond its limits. */
KERNEL_INLINE double residual_room(void)
{
    return 0.5;
}

/* Leaves `limit` as x does, and levels off within `room` of it. */
KERNEL_INLINE envelope_point levelled(double x, double limit, double room)
{
    const double t = (x - limit) / room, inverse = 1 / sqrt(1 + t * t);
    const envelope_point f = {limit + room * t * inverse, inverse * inverse * inverse};
    return f;
}

/* The grade matters only for an output below the floor. */
KERNEL_INLINE void finish_blend(mlip_blend *blend, double output, double grade)
{
    const double floor_starts = 2, floor_is_whole = 4, floor_room = 0.05;
    envelope_point floored = {output, 1};
    double pull = 0;
    if (output < blend->floor && grade > floor_starts) {
        const envelope_point step = fade(grade, floor_is_whole, floor_starts),
                             stopped = levelled(output, blend->floor, floor_room);
        floored.value += step.value * (stopped.value - output);
        floored.derivative += step.value * (stopped.derivative - 1);
        pull = step.derivative * (stopped.value - output) / grade;
    }
    envelope_point held = {floored.value - blend->fallback, 1};
    if (held.value < blend->lowest)
        held = levelled(held.value, blend->lowest, residual_room());
    else if (held.value > blend->highest)
        held = levelled(held.value, blend->highest, residual_room());
    blend->residual = output - blend->fallback;
    blend->held = held.value;
    blend->say = blend->share * held.derivative;
    blend->weight = blend->say * floored.derivative;
    blend->pull = blend->say * pull;
}

#endif
