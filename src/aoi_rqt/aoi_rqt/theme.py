"""Colours and type. No meaning rests on a colour alone."""

GROUND, PANEL, RAISED, LINE = "#14171c", "#1d2229", "#2a313b", "#39424e"
TEXT, QUIET, ACCENT = "#e9edf2", "#9aa5b3", "#56b4e9"
BAD, WARNING, MARK = "#d55e00", "#f0b429", "#ffe600"

STYLE = f"""
QWidget {{ background: {GROUND}; color: {TEXT}; font-size: 13px; }}
QWidget:disabled {{ color: #66717f; }}
QFrame#card {{ background: {PANEL}; border-radius: 8px; }}
QFrame#card QLabel, QFrame#card QCheckBox, QWidget#bare {{ background: transparent; }}
QLabel#title {{ color: {QUIET}; font-size: 11px; font-weight: bold; }}
QLabel#quiet {{ color: {QUIET}; }}
QLabel#large {{ font-size: 20px; font-weight: bold; }}
QLabel#figure {{ font-size: 28px; font-weight: bold; }}
QLabel#trouble {{ color: {WARNING}; font-weight: bold; }}
QPushButton {{
    background: {RAISED}; border: 1px solid {LINE}; border-radius: 5px; padding: 7px 12px;
}}
QPushButton:hover, QPushButton:focus {{ border-color: {ACCENT}; }}
QPushButton:checked {{ background: #24506b; border-color: {ACCENT}; }}
QPushButton#primary {{ background: #0b67a3; font-weight: bold; }}
QPushButton#danger {{ background: #a84300; font-weight: bold; }}
QPushButton:disabled, QPushButton#primary:disabled, QPushButton#danger:disabled {{
    background: {PANEL};
}}
QLineEdit, QComboBox, QAbstractSpinBox {{
    background: {GROUND}; border: 1px solid {LINE}; border-radius: 5px; padding: 6px;
}}
QLineEdit:focus {{ border-color: {ACCENT}; }}
QAbstractItemView {{ background: {PANEL}; border: none; outline: none; }}
QAbstractItemView::item {{ padding: 3px; }}
QAbstractItemView::item:selected {{ background: #24506b; color: {TEXT}; }}
QHeaderView::section {{ background: {PANEL}; color: {QUIET}; border: none; padding: 4px; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{
    color: {QUIET}; padding: 9px 20px; font-size: 15px; border-bottom: 3px solid transparent;
}}
QTabBar::tab:selected {{ color: {TEXT}; border-color: {ACCENT}; }}
QTabWidget#tools QTabBar::tab {{ padding: 7px 9px; font-size: 13px; }}
QProgressBar {{ background: {GROUND}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 3px; }}
QScrollBar {{ background: {PANEL}; width: 10px; height: 10px; }}
QScrollBar::handle {{ background: {LINE}; border-radius: 4px; min-height: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line, QScrollBar::add-page, QScrollBar::sub-page {{
    background: none; width: 0; height: 0;
}}
"""
