# ---- Definitions that all charts share ----

reset
set encoding utf8
data = stem . ".dat"

# Okabe and Ito's colour-blind-safe palette, then darker colours. Markers differ too,
# and a reference's is hollow. k is an index into the arrays key_*, which list the implementations.
array palette[12] = [0x0072B2, 0xD55E00, 0x009E73, 0xCC79A7, 0xE69F00, 0x56B4E9, \
                     0x999933, 0x882255, 0x332288, 0x666666, 0x8C510A, 0x117733]
array markers[6] = [7, 5, 9, 13, 11, 15]
get_style(k) = key_style[int(k)] - 1
get_color(k) = palette[get_style(k) % 12 + 1]
get_shape(k) = get_style(k) / 12 % 6 + 1
get_marker(k) = markers[get_shape(k)] - key_reference[int(k)]
get_marker_size(k) = get_marker(k) < 6 ? 0.85 : get_marker(k) < 8 ? 1 : 1.2
text_color = 0x222222
grey = 0x666666

min(a, b) = a < b ? a : b
max(a, b) = a > b ? a : b

# The formatters format_time, format_quantity and format_ratio take a value and a count of
# significant digits, or 0 for as few as needed. Times are in nanoseconds.
round_digits(v, digits) = digits == 0 ? v : real(sprintf("%." . (digits - 1) . "e", v))
# Interval bounds are rounded outwards, as in the tables: direction is -1 for the lower bound and 1
# for the upper. The chart defines format_value.
get_last_digit_unit(v, digits) = 10.**(floor(log10(abs(v)) + 1e-9) + 1 - digits)
round_outwards(v, direction, unit) = direction * unit * ceil(direction * v / unit - 1e-6)
round_bound(mean, v, direction) = v == 0 ? 0 \
    : round_outwards(v, direction, get_last_digit_unit(max(abs(mean), abs(v)), 4))
format_interval(mean, low, high) = low == high ? "" \
    : "[" . format_value(round_bound(mean, low, -1), 4) . ", " . \
    format_value(round_bound(mean, high, 1), 4) . "]"
count_decimals(v, digits) = max(0, digits - 1 - floor(log10(abs(v)) + 1e-9))
format_number(v, digits) = sprintf(digits == 0 || v == 0 ? "%.7g" \
    : "%." . count_decimals(v, digits) . "f", v)
get_si_exponent(v) = min(max(floor(log10(abs(v)) / 3 + 1e-9), -4), 6)
format_with_prefix(v, digits, p) = format_number(v / 1000.**p, digits) . " " . \
    (p == 0 ? "" : word("p n µ m - k M G T P E", p + 5))
format_si(v, digits, unit) = v == 0 ? "0" : format_with_prefix(round_digits(v, digits), digits, \
    get_si_exponent(round_digits(v, digits))) . unit
format_time(ns, digits) = format_si(ns * 1e-9, digits, "s")
format_quantity(v, digits) = abs(v) < 1000 ? format_number(v, digits) : format_si(v, digits, "")
format_ratio(v, digits) = format_number(round_digits(v, digits), digits) . "×"
format_energy(joules, digits) = format_si(joules, digits, "J")

# An axis of rates has plain numbers, and one unit in its title: "Throughput (TFLOP/s)", or
# "billion options/s". set_axis chooses unit_exponent, a power of 1000.
unit_exponent = 0
choose_unit_exponent(axis_max, is_log) = max(0, get_si_exponent(axis_max / (is_log ? 10 : 1.5)))
format_rate(v, digits) = format_number(round_digits(v, digits) / 1000.**unit_exponent, digits)
has_si_prefix(unused) = unit eq "FLOP/s" || unit eq "B/s"
get_unit_prefix(p) = p == 0 ? "" : has_si_prefix(0) ? word("k M G T P E", p) \
    : word("thousand million billion trillion quadrillion quintillion", p) . " "
get_axis_title(unused) = unit eq "" ? quantity \
    : sprintf(has_si_prefix(0) ? quantity . " (%s%s)" : "%s%s", get_unit_prefix(unit_exponent), unit)

# Bit i of drawn_kinds is set if the chart has a mark of kind i, so the key can omit the others.
is_drawn(i) = (drawn_kinds >> i) & 1

# Layout is in pixels from the top left. A character is about 8 pixels wide, and a line 18 high.
X(pixels) = real(pixels) / width
Y(pixels) = 1 - real(pixels) / height
heading_height = 40 + 18 * note_count

# The key (legend) is below the heading. A chart can append extra_count entries of its own.
show_key = 0
key_has_bars = 0
key_has_lines = 1
extra_count = 0
swatch_width = 28
array extra_name[5]
array extra_style[5] # options of `set arrow`, or of a rectangle if they begin with "fill"
get_dash_type(k) = key_reference[k] ? 2 : 1
get_bar_fill(k) = key_reference[k] ? "pattern " . word("4 5 1 6 7 2", get_shape(k)) : "solid 1"
get_key_label(k) = key_name[k] . (key_cpu[k] && key_name[k] ne "cpu" ? " (CPU)" : "")
key_width = 0
do for [k = 1:key_count] { key_width = max(key_width, 56 + 8 * strlen(get_key_label(k))) }
count_key_columns(n) = max(1, (width - 32) / key_width)
get_key_bottom(n) = heading_height + 20 * ((n + count_key_columns(n) - 1) / count_key_columns(n))

# Each of these functions returns commands for `eval`.
set_frame(left, top, w, h) = sprintf("set margins at screen %f, at screen %f, at screen %f, " . \
    "at screen %f", X(left), X(left + w), Y(top + h), Y(top))
set_axis(a, i, formatter) = sprintf("unset logscale %s; set %srange [%s_min[%d]:%s_max[%d]]; ", \
                                    a, a, a, i, a, i) . \
    (formatter ne "format_rate" ? "" \
     : sprintf("unit_exponent = choose_unit_exponent(%s_max[%d], %s_log[%d]); ", a, i, a, i)) . \
    sprintf("if (%s_log[%d]) { set logscale %s }; set %stics (); ", a, i, a, a) . \
    sprintf("set for [t in %s_tics[%d]] %stics add (%s(real(t), 0) real(t))", a, i, a, formatter)

# A chart for a paper has a page_width, at 120 layout pixels per inch. Its PNG has 300 pixels per
# inch, and its SVG 96. The other constants make the terminals' fonts, lines and markers agree.
scale = !page_width ? 1. : format eq "png" ? 2.5 : format eq "svg" ? 0.8 : 1.
get_terminal(w, h) = format eq "pdf" \
    ? sprintf("pdfcairo size %fin,%fin fontscale 0.6 linewidth 1.2 pointscale 0.52", \
              w / 120., h / 120.) \
    : format eq "png" \
    ? sprintf("pngcairo size %.0f,%.0f fontscale %f linewidth %f pointscale %f", \
              w * scale, h * scale, scale, scale, scale) \
    : sprintf("svg size %.0f,%.0f fontscale %f linewidth %f", w * scale, h * scale, \
              scale * 4 / 3, scale)
begin_page(w, h) = "set terminal " . get_terminal(w, h) . \
    ' noenhanced font "sans-serif,10" background "white"; ' . \
    'set output stem . "." . format; set multiplot'
dash_scale = format eq "svg" ? scale : format eq "png" ? 4 : 1.5
set dashtype 2 (5 * dash_scale, 3 * dash_scale)
set dashtype 3 (1.5 * dash_scale, 2.5 * dash_scale)

unset key
set border 3 linecolor rgb grey
set tics nomirror out scale 0.5, 0 textcolor rgb text_color
set grid xtics ytics back linetype 1 linecolor rgb 0xE6E6E6
set clip two
