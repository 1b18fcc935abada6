#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <strings.h>

void text_append(text_buffer *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    grow(&text->chars, text->length + length + 1);
    va_start(arguments, format);
    vsnprintf(text->chars.at + text->length, length + 1, format, arguments);
    va_end(arguments);
    text->length += length;
}

const char *text_of(const text_buffer *text)
{
    return text->length ? text->chars.at : "";
}

void split_words(char *text, const char *separators, word_list *words)
{
    words->count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        grow(&words->word, words->count + 1);
        words->word.at[words->count++] = word;
    }
}

bool is_blank(const char *text)
{
    return text[strspn(text, BLANKS)] == '\0';
}

bool same_name(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

bool parse_number(const char *word, double *value)
{
    char plain[400];
    const size_t length = strspn(word, "0123456789+-.eEdD");
    if (length == 0 || word[length] != '\0' || length >= sizeof plain)
        return false;
    for (size_t i = 0; i <= length; i++)
        plain[i] = (char)(word[i] == 'd' || word[i] == 'D' ? 'e' : word[i]);
    char *end;
    *value = strtod(plain, &end);
    return *end == '\0' && isfinite(*value);
}

bool parse_integer(const char *word, long long *value)
{
    char *end;
    errno = 0;
    *value = strtoll(word, &end, 10);
    return end != word && is_blank(end) && errno == 0;
}

bool parse_flag(const char *word, bool *value)
{
    static const char *const names[] = {"f",   "t",   "false", "true", "no",
                                        "yes", "off", "on",    "0",    "1"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_name(word, names[i])) {
            *value = i % 2;
            return true;
        }
    return false;
}

int parse_element(const char *word)
{
    long long number;
    if (isdigit((unsigned char)word[0]) && parse_integer(word, &number))
        return number <= MLIP_MAX_ATOMIC_NUMBER ? (int)number : 0;
    if (word[0] == '\0' || strlen(word) > 2)
        return 0;
    const char symbol[3] = {(char)toupper((unsigned char)word[0]),
                            (char)tolower((unsigned char)word[1])};
    return mlip_atomic_number(symbol);
}

short_text exact_number(double value)
{
    short_text out;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (strtod(out.text, NULL) == value)
            break;
    }
    /* Without a point, ASE would read 2 as an integer and YAML 1e-08 as a word. */
    if (isfinite(value) && !strchr(out.text, '.')) {
        char *exponent = out.text + strcspn(out.text, "e");
        memmove(exponent + 2, exponent, strlen(exponent) + 1);
        exponent[0] = '.';
        exponent[1] = '0';
    }
    return out;
}

short_text duration_text(double seconds)
{
    short_text out;
    const int whole = (int)fmin(fmax(round(seconds), 0), 1e9);
    if (whole >= 3600)
        snprintf(out.text, sizeof out.text, "%dh%02dm", whole / 3600, whole / 60 % 60);
    else
        snprintf(out.text, sizeof out.text, "%dm%02ds", whole / 60, whole % 60);
    return out;
}

/* Levenshtein's. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t length = strlen(b);
    size_t *row = allocate(length + 1, sizeof *row);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            const size_t swap = diagonal + (tolower((unsigned char)*a) != b[j - 1]);
            diagonal = row[j];
            row[j] = gap < swap ? gap : swap;
        }
    }
    const size_t distance = row[length];
    free(row);
    return distance;
}

static const char *after_section(const char *key)
{
    const char *dot = strchr(key, '.');
    return dot ? dot + 1 : key;
}

void suggest(suggestion *s, const char *candidate)
{
    /* The right key in the wrong section is as near as can be. */
    const size_t distance = same_name(after_section(s->word), after_section(candidate))
                                ? 0
                                : edit_distance(s->word, candidate);
    if (!s->nearest || distance < s->distance) {
        s->nearest = candidate;
        s->distance = distance;
    }
}
