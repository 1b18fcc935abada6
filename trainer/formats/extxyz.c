/* Reads extended XYZ: each frame's cell, columns and rows. */
#include "formats/extxyz.h"
#include "formats/lammps.h"

enum { MAX_COLUMNS = 100000, MAX_FORCE_NAMES = 8 };

typedef struct {
    size_t column;
    const char *name; /* in the header */
    double factor;
} force_columns;

typedef struct {
    xyz_header header;
    size_t n_columns;
    long species, number, position, tag, mask; /* first columns, or -1 */
    bool number_is_integer;
    int mask_width;
    bool mask_means_fixed; /* otherwise, as in move_mask, it means free */
    int n_forces;
    force_columns force[MAX_FORCE_NAMES];
    LIST(bool) is_extra; /* [n_columns]: kept, to be written back */
} xyz_layout;

static mlip_status read_periodicity(file_reader *r, header_entry *pbc, frame *f, mlip_error *err)
{
    header_split(r, pbc);
    for (size_t k = 0; k < 3; k++)
        if ((r->words.count != 1 && r->words.count != 3) ||
            !parse_flag(r->words.at[k % r->words.count], &f->periodic[k]))
            return fail_here(&r->lines, err, "pbc should be three flags, such as \"T T F\"");
    if (!f->has_cell && frame_is_periodic(f))
        return fail_here(
            &r->lines, err,
            "pbc says that the frame is periodic, but it has no Lattice, or one of zeros");
    return MLIP_OK;
}

static mlip_status read_cell(file_reader *r, const xyz_header *header, frame *f, mlip_error *err)
{
    header_entry *lattice = header_find(header, "Lattice"), *pbc = header_find(header, "pbc");
    double numbers[9] = {0};
    if (lattice)
        MLIP_TRY(header_numbers(r, lattice, 9, 9, numbers, err));
    for (int k = 0; k < 9; k++) {
        f->cell[k / 3][k % 3] = numbers[k] * header->length_unit;
        f->has_cell |= numbers[k] != 0; /* some programs write zeros for a molecule */
    }
    memset(f->periodic, f->has_cell, sizeof f->periodic);
    return pbc ? read_periodicity(r, pbc, f, err) : MLIP_OK;
}

static mlip_status claim_columns(file_reader *r, const char *name, long long width,
                                 long long needed, size_t first, long *column, mlip_error *err)
{
    if (width != needed || *column >= 0)
        return fail_here(&r->lines, err, "Properties should have '%s' once, with %lld column%s",
                         name, needed, needed == 1 ? "" : "s");
    *column = (long)first;
    return MLIP_OK;
}

static mlip_status add_force_columns(file_reader *r, const char *name, long long width,
                                     xyz_layout *layout, mlip_error *err)
{
    long column = layout->n_forces < MAX_FORCE_NAMES ? -1 : 0;
    MLIP_TRY(claim_columns(r, name, width, 3, layout->n_columns, &column, err));
    force_columns *force = &layout->force[layout->n_forces++];
    *force = (force_columns){.column = (size_t)column, .name = name};
    return use_header_label(r, &layout->header, LABEL_FORCES, name, &force->factor, err);
}

static bool keep_extra_columns(file_reader *r, const char *name, const char *type, long long width,
                               frame *f)
{
    note(r, "not used as a label: column '%s'", name);
    const char *kept = r->rules->keeps_columns ? extra_name(r, name) : NULL;
    if (kept)
        text_append(&f->extra_properties, ":%s:%s:%lld", kept, type, width);
    return kept != NULL;
}

static bool claim_marks(file_reader *r, const char *name, char type, long long width,
                        xyz_layout *layout)
{
    const bool is_integer = strchr("IiLl", type), is_fixed = same_name(name, "fixed");
    if (same_name(name, "tags") && strchr("Ii", type) && width == 1 && layout->tag < 0) {
        layout->tag = (long)layout->n_columns;
    } else if ((is_fixed || same_name(name, "move_mask")) && is_integer &&
               (width == 1 || width == 3) && layout->mask < 0) {
        layout->mask = (long)layout->n_columns;
        layout->mask_width = (int)width;
        layout->mask_means_fixed = is_fixed;
    } else {
        return false;
    }
    note(r, "%s from '%s'", same_name(name, "tags") ? "tags" : "fixed atoms", name);
    return true;
}

static mlip_status add_property(file_reader *r, char *const field[3], xyz_layout *layout, frame *f,
                                mlip_error *err)
{
    const char *name = field[0], *type = field[1];
    long long width;
    if (strlen(type) != 1 || !strchr("SRILsril", *type) || !parse_integer(field[2], &width) ||
        width < 1 || width > MAX_COLUMNS - (long long)layout->n_columns)
        return fail_here(&r->lines, err, "'%.60s:%.20s:%.20s' in Properties is not NAME:TYPE:COUNT",
                         name, type, field[2]);
    const size_t first = layout->n_columns;
    bool is_extra = false;
    if (same_name(name, "species"))
        MLIP_TRY(claim_columns(r, name, width, 1, first, &layout->species, err));
    else if (is_one_of(name, "Z", "numbers"))
        MLIP_TRY(claim_columns(r, name, width, 1, first, &layout->number, err));
    else if (is_one_of(name, "pos", "positions"))
        MLIP_TRY(claim_columns(r, name, width, 3, first, &layout->position, err));
    else if (label_has_name(&r->rules->rule[LABEL_FORCES], name) &&
             layout->header.weight[LABEL_FORCES] > 0)
        MLIP_TRY(add_force_columns(r, name, width, layout, err));
    else if (!claim_marks(r, name, *type, width, layout))
        is_extra = keep_extra_columns(r, name, type, width, f);
    layout->number_is_integer |= layout->number == (long)first && strchr("Ii", *type);

    for (; layout->n_columns < first + (size_t)width; layout->n_columns++)
        push(&layout->is_extra, is_extra);
    return MLIP_OK;
}

static mlip_status read_layout(file_reader *r, xyz_layout *layout, frame *f, mlip_error *err)
{
    char plain[] = "species:S:1:pos:R:3";
    header_entry *properties = header_find(&layout->header, "Properties");
    if (properties)
        properties->is_used = true;
    split_words(properties ? properties->value : plain, BLANKS ":", &r->words);
    if (r->words.count % 3 != 0)
        return fail_here(&r->lines, err, "Properties should be a list of NAME:TYPE:COUNT");
    for (size_t i = 0; i < r->words.count; i += 3)
        MLIP_TRY(add_property(r, &r->words.at[i], layout, f, err));
    if (layout->position < 0 || (layout->species < 0 && layout->number < 0))
        return fail_here(&r->lines, err, "Properties needs 'pos', and 'species' or 'Z'");
    f->has_forces = layout->n_forces > 0;
    f->has_tags = layout->tag >= 0;
    f->has_fixed = layout->mask >= 0;
    return MLIP_OK;
}

static mlip_status read_marks(file_reader *r, const xyz_layout *layout, atom *a, mlip_error *err)
{
    long long tag = 0;
    if (layout->tag >= 0 && (!parse_integer(r->words.at[layout->tag], &tag) || tag != (int32_t)tag))
        return fail_here(&r->lines, err, "the tag '%.40s' is not a whole number",
                         r->words.at[layout->tag]);
    a->tag = (int32_t)tag;
    if (layout->mask < 0)
        return MLIP_OK;
    for (int x = 0; x < 3; x++) {
        const char *word = r->words.at[layout->mask + x % layout->mask_width];
        bool is_set;
        if (!parse_flag(word, &is_set))
            return fail_here(&r->lines, err, "'%.40s' is not T or F, for a fixed or a free atom",
                             word);
        a->fixed |= (uint8_t)((is_set == layout->mask_means_fixed) << x);
    }
    return MLIP_OK;
}

static mlip_status read_species(file_reader *r, const xyz_layout *layout, atom *a, mlip_error *err)
{
    const size_t column = (size_t)(layout->species >= 0 ? layout->species : layout->number);
    long long type;
    if (layout->species >= 0 && *r->words.at[column] <= '9' &&
        parse_integer(r->words.at[column], &type)) {
        /* LAMMPS writes types here unless told the elements, and type 1 is seldom hydrogen. */
        if (layout->number < 0)
            return element_of_type(r, column, &a->atomic_number, err);
        return element_in_column(r, (size_t)layout->number, &a->atomic_number, err);
    }
    MLIP_TRY(element_in_column(r, column, &a->atomic_number, err));
    if (layout->number_is_integer && parse_element(r->words.at[layout->number]) != a->atomic_number)
        return fail_here(&r->lines, err, "the species is %s, but the atomic number is %.20s",
                         r->words.at[column], r->words.at[layout->number]);
    return MLIP_OK;
}

static mlip_status read_row(file_reader *r, const xyz_layout *layout, frame *f, atom *a,
                            mlip_error *err)
{
    MLIP_TRY(read_species(r, layout, a, err));
    MLIP_TRY(read_marks(r, layout, a, err));
    MLIP_TRY(vector_in_columns(r, (size_t)layout->position, layout->header.length_unit, a->position,
                               err));
    for (int i = 0; i < layout->n_forces; i++) {
        double rival[3];
        MLIP_TRY(vector_in_columns(r, layout->force[i].column, layout->force[i].factor,
                                   i == 0 ? a->force : rival, err));
        if (i > 0 && !labels_agree(a->force, rival, 3, 1e-5))
            return fail_here(&r->lines, err,
                             "'%.63s' and '%.63s' disagree; choose one with data.forces_key",
                             layout->force[0].name, layout->force[i].name);
    }
    if (f->extra_properties.length == 0)
        return MLIP_OK;
    for (size_t column = 0; column < layout->n_columns; column++)
        if (layout->is_extra.at[column]) {
            text_add(&f->extra_rows, " ", 1);
            text_add(&f->extra_rows, r->words.at[column], strlen(r->words.at[column]));
        }
    text_add(&f->extra_rows, "\n", 1);
    return MLIP_OK;
}

static mlip_status read_body(file_reader *r, xyz_layout *layout, frame *f, mlip_error *err)
{
    xyz_header *header = &layout->header;
    MLIP_TRY(header_parse(&r->lines, r->lines.text, header, err));
    MLIP_TRY(read_stated_units(r, header, err));
    MLIP_TRY(read_label_weights(r, header, err));
    MLIP_TRY(read_cell(r, header, f, err));
    MLIP_TRY(read_header_labels(r, header, f, err));
    MLIP_TRY(read_layout(r, layout, f, err));
    MLIP_TRY(keep_other_keys(r, header, f, err));
    const bool is_dumped = is_dumped_by_lammps(header);
    int decimals = 0;
    for (int32_t i = 0; i < f->n_atoms; i++) {
        atom *a;
        MLIP_TRY(read_atom_row(r, f, i, layout->n_columns, &a, err));
        MLIP_TRY(read_row(r, layout, f, a, err));
        if (is_dumped && f->has_forces)
            for (size_t x = 0; x < 3; x++)
                decimals = max_decimals(decimals, r->words.at[layout->force[0].column + x]);
    }
    if (is_dumped && !header->states_units)
        warn_of_assumed_units(r, f);
    return is_dumped ? check_net_force(r, f, decimals, layout->force[0].factor, err) : MLIP_OK;
}

static bool is_count(const char *line)
{
    long long count;
    return parse_integer(line, &count);
}

static mlip_status read_frame(file_reader *r, frame *f, void *state, mlip_error *err)
{
    (void)state;
    const long long count = strtoll(r->lines.text, NULL, 10);
    MLIP_TRY(check_atom_count(r, count, err));
    f->n_atoms = (int32_t)count;
    MLIP_TRY(pass_unless_wanted(r, f->n_atoms, 1 + f->n_atoms, err));
    if (!r->is_wanted)
        return MLIP_OK;
    MLIP_TRY(lines_require(&r->lines, "the frame's header", err));
    f->line = r->lines.number;
    xyz_layout layout = {.species = -1, .number = -1, .position = -1, .tag = -1, .mask = -1};
    const mlip_status status = read_body(r, &layout, f, err);
    header_free(&layout.header);
    free(layout.is_extra.at);
    return status;
}

mlip_status read_extxyz(file_reader *r, mlip_error *err)
{
    static const text_format format = {
        is_count, read_frame,
        "expected a frame's count of atoms, but found '%.60s'; is the count before it right? "
        "If this is another format, turn it into extended XYZ with mlip-convert"};
    return read_text_frames(r, &format, NULL, err);
}
